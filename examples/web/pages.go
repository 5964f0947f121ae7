package main

import (
	_ "embed"
	"expvar"
	"fmt"
	"io"
	"net/http"
	"os"
)

//go:embed chat.html
var chatPage string

// newPages returns the part of the site that net/http serves, on goroutines.
func newPages(dir string) (http.Handler, error) {
	mux := http.NewServeMux()
	mux.Handle("GET /debug/vars", expvar.Handler())
	mux.HandleFunc("GET /chat.html", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, chatPage) // It fails only for a client that has gone.
	})
	if dir == "" { // To http.Dir that would mean the working directory.
		return mux, nil
	}
	if _, err := os.ReadDir(dir); err != nil {
		return nil, fmt.Errorf("-dir: %w", err)
	}
	mux.Handle("GET /files/", http.StripPrefix("/files", http.FileServer(http.Dir(dir))))
	return mux, nil
}
