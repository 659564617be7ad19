package dashboard

import "github.com/dewee-mcp/dewee/runtime/internal/core/access"

// largeBody is the size from which a member's forms are read one at a time.
const largeBody = 1 << 20

// limited runs a member's action within their limits on rate and concurrency.
func limited(action Action) Action {
	return func(v *Visit) error {
		leave, err := v.d.Gate.Enter(v.Principal)
		if err != nil {
			return err
		}
		defer leave()
		if (v.R.ContentLength < 0 || v.R.ContentLength > largeBody) && v.Principal.Scopes.Has(access.OperatorWrite) {
			done, err := v.d.Gate.Upload(v.Context(), v.Principal)
			if err != nil {
				return err
			}
			defer done()
		}
		return action(v)
	}
}

// compute runs costly work in turn with the member's other costly work. It must not be nested.
func (v *Visit) compute(work func() error) error {
	done, err := v.d.Gate.Compute(v.Context(), v.Principal)
	if err != nil {
		return err
	}
	defer done()
	return work()
}
