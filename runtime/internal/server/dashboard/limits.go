package dashboard

import "github.com/dewee-mcp/dewee/runtime/internal/core/access"

// largeBody is the size above which a member's forms are read one at a time, to bound memory.
const largeBody = 1 << 20

// withLimits applies the member's rate, concurrency and upload limits to a handler.
func withLimits(handle Handler) Handler {
	return func(r *Request) error {
		release, err := r.d.Gate.Acquire(r.Principal)
		if err != nil {
			return err
		}
		defer release()
		if (r.HTTP.ContentLength < 0 || r.HTTP.ContentLength > largeBody) && r.Principal.Scopes.Has(access.OperatorWrite) {
			done, err := r.d.Gate.AcquireUpload(r.Context(), r.Principal)
			if err != nil {
				return err
			}
			defer done()
		}
		return handle(r)
	}
}

// compute runs CPU-heavy work, queued with the member's other such work. Nested calls can deadlock.
func (r *Request) compute(work func() error) error {
	done, err := r.d.Gate.AcquireCPU(r.Context(), r.Principal)
	if err != nil {
		return err
	}
	defer done()
	return work()
}
