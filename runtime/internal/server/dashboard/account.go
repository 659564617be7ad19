package dashboard

func (d *Dashboard) accountRoutes() {
	show := func(r *Request) error { return r.Render("account", "Your account", d.accounts.ProviderName()) }
	d.Get("/account", show)
	d.Post("/account/password", func(r *Request) error {
		err := d.accounts.ChangePassword(r.Context(), r.Session, r.Text("current"), r.Text("password"), r.clientAddress())
		return r.finish(err, "/account", "Your password is changed, and your other browsers are signed out.")
	}, show)
	d.Post("/account/sign-out-elsewhere", func(r *Request) error {
		err := d.accounts.EndOtherSessions(r.Context(), r.Session)
		return r.finish(err, "/account", "Your other browsers are signed out.")
	}, show)
}
