//go:build linux && (amd64 || arm64)

package uring

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

// The figures are those of include/uapi/linux/io_uring.h.
func TestStructsMatchTheKernelsLayout(t *testing.T) {
	var (
		sqe    SQE
		cqe    CQE
		p      params
		arg    geteventsArg
		update rsrcUpdate
		reg    bufReg
		b      buf
	)
	for name, c := range map[string]struct{ got, want uintptr }{
		"io_uring_sqe":           {unsafe.Sizeof(sqe), 64},
		"sqe.flags":              {unsafe.Offsetof(sqe.flags), 1},
		"sqe.ioprio":             {unsafe.Offsetof(sqe.ioprio), 2},
		"sqe.fd":                 {unsafe.Offsetof(sqe.fd), 4},
		"sqe.off":                {unsafe.Offsetof(sqe.off), 8},
		"sqe.addr":               {unsafe.Offsetof(sqe.addr), 16},
		"sqe.len":                {unsafe.Offsetof(sqe.len), 24},
		"sqe.msg_flags":          {unsafe.Offsetof(sqe.opFlags), 28},
		"sqe.user_data":          {unsafe.Offsetof(sqe.userData), 32},
		"sqe.buf_group":          {unsafe.Offsetof(sqe.bufGroup), 40},
		"io_uring_cqe":           {unsafe.Sizeof(cqe), 16},
		"cqe.res":                {unsafe.Offsetof(cqe.Result), 8},
		"cqe.flags":              {unsafe.Offsetof(cqe.flags), 12},
		"io_uring_params":        {unsafe.Sizeof(p), 120},
		"params.cq_entries":      {unsafe.Offsetof(p.cqEntries), 4},
		"params.flags":           {unsafe.Offsetof(p.flags), 8},
		"params.features":        {unsafe.Offsetof(p.features), 20},
		"params.sq_off":          {unsafe.Offsetof(p.sqOff), 40},
		"params.cq_off":          {unsafe.Offsetof(p.cqOff), 80},
		"sq_off.tail":            {unsafe.Offsetof(p.sqOff.tail), 4},
		"sq_off.array":           {unsafe.Offsetof(p.sqOff.array), 24},
		"cq_off.tail":            {unsafe.Offsetof(p.cqOff.tail), 4},
		"cq_off.cqes":            {unsafe.Offsetof(p.cqOff.cqes), 20},
		"io_uring_getevents_arg": {unsafe.Sizeof(arg), 24},
		"getevents_arg.ts":       {unsafe.Offsetof(arg.ts), 16},
		"io_uring_rsrc_update":   {unsafe.Sizeof(update), 16},
		"rsrc_update.data":       {unsafe.Offsetof(update.data), 8},
		"io_uring_buf_reg":       {unsafe.Sizeof(reg), 40},
		"buf_reg.ring_entries":   {unsafe.Offsetof(reg.ringEntries), 8},
		"buf_reg.bgid":           {unsafe.Offsetof(reg.group), 12},
		"io_uring_buf":           {unsafe.Sizeof(b), 16},
		"buf.len":                {unsafe.Offsetof(b.len), 8},
		"buf.bid":                {unsafe.Offsetof(b.id), 12},
		"buf_ring.tail":          {unsafe.Offsetof(b.tail), 14},
	} {
		assert.Equal(t, c.want, c.got, name)
	}
}
