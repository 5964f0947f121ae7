package reactor

import (
	"context"
	"io"
	"os"

	"github.com/ringloop/ringloop/internal/platform/disk"
)

// HoldFile keeps f readable until ctx ends, as [Conn.SendFile] does until it has sent it: f may be
// closed at once, and its locks and offset are left alone. It is for a protocol that offers
// a SendFile of its own. Once ctx has ended, reads fail with [os.ErrClosed].
//
// Any goroutine may call it. Reads wait for the disk, so they belong off the loops.
func HoldFile(ctx context.Context, f *os.File) (io.ReaderAt, error) { return disk.NewReader(ctx, f) }
