package batch

// rereading is what a job keeps in order to read stored answers again.
type rereading struct{}

// amendment marks an entry whose state was changed with no request, and has yet to be stored.
type amendment struct{ amended bool }

// reread judges an item's stored answer by the job's rules. hold says that the item must not be sent.
func (j *Job) reread(*entry) (hold bool, _ error) { return false, nil }
