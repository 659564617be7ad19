package dashboard

func (d *Dashboard) accountRoutes() {
	show := func(v *Visit) error { return v.Render("account", "Your account", d.accounts.ProviderName()) }
	d.Get("/account", show)
	d.Post("/account/password", func(v *Visit) error {
		err := d.accounts.ChangePassword(v.Context(), v.Session, v.Text("current"), v.Text("password"), v.address())
		return v.finish(err, "/account", "Your password is changed, and your other browsers are signed out.")
	}, show)
	d.Post("/account/sign-out-elsewhere", func(v *Visit) error {
		err := d.accounts.SignOutElsewhere(v.Context(), v.Session)
		return v.finish(err, "/account", "Your other browsers are signed out.")
	}, show)
}
