package dashboard

import (
	"cmp"
	"fmt"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/llm"
)

// Providers adds the page for model providers and the default models.
func (d *Dashboard) Providers(providers *llm.Service) {
	const path = "/providers"
	show := func(v *Visit) error {
		list, err := providers.List(v.Context(), v.Principal, v.Page())
		defaults, defaultsErr := providers.Defaults(v.Context(), v.Principal)
		if err := cmp.Or(err, defaultsErr); err != nil {
			return err
		}
		return v.Render("providers", "Providers", struct {
			llm.List
			llm.Defaults
		}{list, defaults})
	}
	d.Get(path, show)
	d.Post(path, func(v *Visit) error {
		created, err := providers.Create(v.Context(), v.Principal, llm.Definition{
			Name: v.Field("name"), Type: llm.TypeOpenAI, BaseURL: v.Field("base_url"), APIKey: v.Field("api_key"),
		})
		return v.finish(err, path, "Added "+created.Name+". Test one of its models, and then make that a default.")
	}, show)
	d.Post(path+"/defaults", func(v *Visit) error {
		_, err := providers.SetDefaults(v.Context(), v.Principal, llm.DefaultsChange{Precondition: v.precondition(), Models: lines(v.Text("models"))})
		err = overtaken(err, "nothing was saved, because the default models have changed meanwhile")
		return v.finish(err, path, "Saved the default models.")
	}, show)
	// The forms give a provider's id, since another of the same name would start at the same version.
	d.Post(path+"/{provider}/edit", func(v *Visit) error {
		saved, err := providers.Update(v.Context(), v.Principal, v.Param("provider"), llm.Change{
			Precondition: v.precondition(), BaseURL: v.filled("base_url"), APIKey: v.filled("api_key"),
		})
		err = overtaken(err, "nothing was saved, because the provider has changed meanwhile")
		return v.finish(err, path, "Saved "+saved.Name+".")
	}, show)
	d.Post(path+"/{provider}/test", func(v *Visit) error {
		tested, err := providers.Test(v.Context(), v.Principal, v.Param("provider"), llm.Trial{Model: v.Field("model")})
		if err == nil && !tested.Success {
			return fault.Conflict("the test failed: %s (%s)", tested.Error, tested.Code)
		}
		return v.finish(err, path, fmt.Sprintf("%s answered in %d ms.", tested.Model, tested.DurationMS))
	}, show)
	d.Post(path+"/{provider}/delete", func(v *Visit) error {
		removed, err := providers.Delete(v.Context(), v.Principal, v.Param("provider"), v.precondition())
		err = overtaken(err, "nothing was removed, because the provider has changed since you opened the page; look at it again")
		return v.finish(err, path, "Removed "+removed.Name+".")
	}, show)
}
