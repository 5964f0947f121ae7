package http1

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Route is a part of a server that runs on the loop.
type Route struct {
	// Pattern is that of an [http.ServeMux], without a host or wildcards, and matches as it does
	// there. "GET /a" is one path, for GET and HEAD. "/a/" is all below /a/, for any method, and
	// "/a/{$}" is /a/ alone. A path that a ServeMux would redirect goes to [Config.Fallback].
	Pattern string
	// Handler runs on the connection's loop, and must not block. Before it returns it must
	// answer, or call [Response.Later]. Otherwise the client gets a 500.
	Handler func(w Response, r *Request)
	// Streamed has Handler called without the body, which follows through [Events.OnBody].
	Streamed bool
	// MaxBody takes the place of [Config.MaxBody]. Only a Streamed route may lift the limit.
	MaxBody int64
}

// route is a checked Route.
type route struct {
	Route
	method string // Empty for any.
	path   string // Decoded.
	prefix bool
}

// routes has the most specific first.
type routes []route

// newRoutes also returns a ServeMux with the same patterns, which knows how to refuse the rest.
func newRoutes(list []Route, maxBody int64) (routes, *http.ServeMux, error) {
	var table routes
	mux := http.NewServeMux()
	for _, given := range list {
		r, err := newRoute(given, maxBody)
		if err == nil {
			err = register(mux, given.Pattern)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("route %q: %w", given.Pattern, err)
		}
		table = append(table, r)
	}
	// The mux has refused any pair in which one has the narrower path and the other the narrower method.
	slices.SortFunc(table, func(a, b route) int {
		return cmp.Or(len(b.path)-len(a.path), a.breadth()-b.breadth())
	})
	return table, mux, nil
}

func register(mux *http.ServeMux, pattern string) (err error) {
	defer func() {
		if complaint := recover(); complaint != nil { // A ServeMux has no other way to tell.
			err = fmt.Errorf("%v", complaint)
		}
	}()
	mux.Handle(pattern, http.NotFoundHandler())
	return nil
}

func newRoute(given Route, maxBody int64) (route, error) {
	r, path := route{Route: given}, given.Pattern
	r.MaxBody = bodyLimit(given.MaxBody, maxBody)
	if i := strings.IndexAny(path, " \t"); i >= 0 {
		r.method, path = path[:i], strings.TrimLeft(path[i:], " \t")
	}
	r.prefix = strings.HasSuffix(path, "/")
	path = strings.TrimSuffix(path, "{$}")
	var err error
	r.path, err = url.PathUnescape(path)
	switch {
	case given.Handler == nil:
		return r, errors.New("the Handler is nil")
	case !given.Streamed && r.MaxBody == noLimit:
		return r, errors.New("only a Streamed route may lift the limit on bodies, so give this one a MaxBody")
	case r.method == http.MethodConnect:
		return r, errors.New("CONNECT is for the Fallback")
	case strings.Contains(path, "{"):
		return r, errors.New("wildcards are for the Fallback")
	case !isClean([]byte(r.path)) || strings.Count(r.path, "/") != strings.Count(path, "/") || strings.IndexByte(r.path, innerSlash) >= 0:
		return r, cmp.Or(err, errors.New("want a clean path that starts with a slash, without a host, %2F or %00"))
	}
	return r, nil
}

// breadth orders routes of the same path.
func (r *route) breadth() (n int) {
	for _, broad := range []bool{r.prefix, r.method == "", r.allows(http.MethodGet)} {
		if broad {
			n++
		}
	}
	return n
}

func (r *route) allows(method string) bool {
	return r.method == method || r.method == "" || r.method == http.MethodGet && method == http.MethodHead
}

// match returns the route for a clean path, or nil for the fallback.
func (table routes) match(method string, path []byte) *route {
	redirected := false // A ServeMux sends /a to /a/, unless /a has a route of its own.
	for i := range table {
		r := &table[i]
		switch extra := len(path) - len(r.path); {
		case extra == -1:
			redirected = redirected || r.path[len(path)] == '/' && r.path[:len(path)] == string(path) && r.allows(method)
		case extra < 0 || extra > 0 && (!r.prefix || redirected):
		case r.path == string(path[:len(r.path)]) && r.allows(method):
			return r
		}
	}
	return nil
}
