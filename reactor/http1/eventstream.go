package http1

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
)

var errEventField = errors.New("http1: an Event's Type or ID has CR, LF or NUL in it")

// Event is a server-sent event, as a browser's EventSource reads them.
type Event struct {
	Type  string        // Empty for "message".
	ID    string        // What the client sends back as Last-Event-ID. Empty keeps the one before.
	Data  []byte        // Any text. If it is nil, the client's listeners hear nothing.
	Retry time.Duration // If positive, how long the client should wait before it reconnects.
}

// BeginEvents sends the head of an event stream. With [Response.Later], the stream lasts until
// End, until the client goes, or until the server shuts down.
func (w Response) BeginEvents() error {
	x, err := w.unsent()
	if err != nil {
		return err
	}
	x.status, x.length, x.isEventStream = http.StatusOK, unknownLength, true
	if !x.hasType {
		_ = w.Header("Content-Type", "text/event-stream") // Write reports any mistake.
	}
	if (Fields{x.header}).Get("Cache-Control") == nil {
		_ = w.Header("Cache-Control", "no-cache")
	}
	_, err = w.Write(nil)
	return err
}

// WriteEvent is Write for an event, after BeginEvents if the head has not left. The zero Event
// is a comment, which keeps proxies from closing a quiet stream. An event with a line break in
// its Type or ID is refused, and the stream goes on.
func (w Response) WriteEvent(e Event) error {
	if strings.ContainsAny(e.Type, "\r\n\x00") || strings.ContainsAny(e.ID, "\r\n\x00") {
		return errEventField
	}
	if err := w.BeginEvents(); err != nil && err != errHeadSent {
		return err
	}
	x := w.conn.x
	x.header = e.appendTo(x.header[:0]) // It is free, now that the head has left.
	_, err := w.Write(x.header)
	return err
}

func (e *Event) appendTo(p []byte) []byte {
	if e.Type != "" {
		p = append(append(append(p, "event: "...), e.Type...), '\n')
	}
	if e.ID != "" {
		p = append(append(append(p, "id: "...), e.ID...), '\n')
	}
	if e.Retry > 0 {
		p = append(strconv.AppendInt(append(p, "retry: "...), e.Retry.Milliseconds(), 10), '\n')
	}
	for data, more := e.Data, e.Data != nil; more; {
		var line []byte
		line, data, more = cutEventLine(data)
		p = append(append(append(p, "data: "...), line...), '\n')
	}
	if len(p) == 0 {
		p = append(p, ":\n"...)
	}
	return append(p, '\n')
}

// cutEventLine ends a line wherever a client would, so that data can never start a field of its own.
func cutEventLine(data []byte) (line, rest []byte, found bool) {
	end := bytes.IndexAny(data, crlf)
	switch {
	case end < 0:
		return data, nil, false
	case bytes.HasPrefix(data[end:], []byte(crlf)):
		return data[:end], data[end+len(crlf):], true
	}
	return data[:end], data[end+1:], true
}
