package http1

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
)

// errIncomplete is how the parsers ask for more input. Their other errors are refusals.
var errIncomplete = errors.New("http1: incomplete")

// refusal is why a request cannot be served. The client is told, and the connection closes.
type refusal struct {
	status int
	cause  error
}

func refuse(status int, reason string) *refusal { return &refusal{status, errors.New(reason)} }

func (r *refusal) Error() string {
	return fmt.Sprintf("%d %s: %v", r.status, http.StatusText(r.status), r.cause)
}

func (r *refusal) Unwrap() error { return r.cause }

var (
	errControl       = refuse(http.StatusBadRequest, "a control character, or a line that does not end in CRLF")
	errRequestLine   = refuse(http.StatusBadRequest, "malformed request line")
	errTarget        = refuse(http.StatusBadRequest, "malformed target")
	errField         = refuse(http.StatusBadRequest, "malformed field")
	errHost          = refuse(http.StatusBadRequest, "want one valid Host")
	errLength        = refuse(http.StatusBadRequest, "malformed or repeated Content-Length")
	errFraming       = refuse(http.StatusBadRequest, "the end of the body is ambiguous")
	errChunk         = refuse(http.StatusBadRequest, "malformed chunk")
	errChunkOverhead = refuse(http.StatusBadRequest, "chunk extensions are too long")

	errLongTarget  = refuse(http.StatusRequestURITooLong, "the request line is too long")
	errExpectation = refuse(http.StatusExpectationFailed, "only 100-continue can be expected")
	errLongFields  = refuse(http.StatusRequestHeaderFieldsTooLarge, "the header or trailer is too long")
	errCoding      = refuse(http.StatusNotImplemented, "the only transfer coding is chunked")
	errVersion     = refuse(http.StatusHTTPVersionNotSupported, "want HTTP/1.1 or HTTP/1.0")

	errCut     = &refusal{http.StatusBadRequest, io.ErrUnexpectedEOF}
	errTimeout = &refusal{http.StatusRequestTimeout, os.ErrDeadlineExceeded}
)

func errLargeBody(limit int64) *refusal {
	return &refusal{http.StatusRequestEntityTooLarge, &http.MaxBytesError{Limit: limit}}
}

func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	return http.StatusInternalServerError
}
