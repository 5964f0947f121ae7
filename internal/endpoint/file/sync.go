package file

import "github.com/ringloop/ringloop/internal/selector"

// order lists a file's unfinished writes and syncs, oldest first. Writes start at once.
// A sync starts when it is first, since it covers only the writes that have finished,
// and since of two at a time only one would hear of an error.
type order struct {
	first, last *operation
	sharing     int   // How many syncs at the front the one in flight stands for.
	failure     error // Of the first sync that failed. The kernel may have dropped the data, and tells only once.
}

func (o *order) add(op *operation) {
	if o.last == nil {
		o.first = op
	} else {
		o.last.later = op
	}
	op.earlier, o.last = o.last, op
}

func (o *order) remove(op *operation) {
	if op.earlier == nil {
		o.first = op.later
	} else {
		op.earlier.later = op.later
	}
	if op.later == nil {
		o.last = op.earlier
	} else {
		op.later.earlier = op.earlier
	}
}

func (o *order) fail(err error) {
	if o.failure == nil {
		o.failure = err
	}
}

// startSync makes one call for all the syncs that have no write ahead of them.
func (f *File) startSync() {
	o := &f.order
	if o.sharing > 0 {
		return
	}
	for op := o.first; op != nil && op.synced != nil; op = op.later {
		o.sharing++
		if op.asked == selector.FileSync {
			o.first.Call = selector.FileSync
		}
	}
	if o.sharing == 0 {
		return
	}
	if o.failure != nil {
		o.first.Call = selector.FileNothing
	}
	f.set.table.StartFile(&o.first.FileOp)
}

func (f *File) finishSync(op *operation) {
	o := &f.order
	o.fail(op.failure())
	for ; o.sharing > 0; o.sharing-- {
		op = o.first
		o.remove(op)
		f.answer(op, o.failure)
	}
	f.startSync()
}
