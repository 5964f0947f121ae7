package cli

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteFile puts what write writes into the file at path. If anything fails, a file that
// was there stays as it was.
func WriteFile(path string, write func(io.Writer) error) error {
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	if err := replace(path, content.Bytes()); err != nil {
		if cause := errors.Unwrap(err); cause != nil {
			err = cause // Without the name of the temporary file.
		}
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

func replace(path string, content []byte) error {
	old, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !old.Mode().IsRegular(): // A pipe or a device must stay one.
		return os.WriteFile(path, content, 0)
	default:
		path, err = writableTarget(path)
		if err != nil {
			return err
		}
	}
	temporary, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".ringbench-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temporary.Name()) }() // After the rename there is nothing to remove.
	if old != nil {
		_ = temporary.Chmod(old.Mode().Perm()) // Some file systems have no permissions.
	}
	_, err = temporary.Write(content)
	if err := cmp.Or(err, temporary.Sync(), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), path)
}

// writableTarget returns the file that path leads to. A rename would replace a link, and
// a file that is read-only.
func writableTarget(path string) (string, error) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return "", err
	}
	_ = file.Close() // Nothing was written.
	return filepath.EvalSymlinks(path)
}

// CheckOutput returns a Usage error if the file at path is one of the inputs, where "-" is standard input.
func CheckOutput(path string, inputs ...string) error {
	output, _ := os.Stat(path) // No file is the same as one that is missing.
	for _, name := range inputs {
		input, _ := os.Stat(name)
		if name == "-" {
			input, _ = os.Stdin.Stat()
		}
		if os.SameFile(output, input) && output.Mode().IsRegular() {
			return Usagef("-o %s would overwrite the report that is read", path)
		}
	}
	return nil
}
