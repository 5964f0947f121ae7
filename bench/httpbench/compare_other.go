//go:build !linux

package main

import (
	"context"
	"errors"
)

func compare(context.Context, settings) error { return errors.New("the comparison needs Linux") }
