package dashboard

import (
	"crypto/sha256"
	"fmt"
	"mime"
	"strconv"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/skill"
)

type skillPages struct{ skills *skill.Service }

type skillsPage struct {
	skill.List
	skill.Found

	// Replaces names the skills that an upload would replace, and Confirmation lets it.
	Replaces     []string
	Confirmation string
}

// Skills adds the pages that search, read, upload and delete skills.
func (d *Dashboard) Skills(skills *skill.Service) {
	s := skillPages{skills}
	d.Get("/skills", s.list)
	d.Upload("/skills", skill.MaxArchiveBytes, s.upload, s.list)
	d.Get("/skills/{name}", s.show)
	d.Get("/skills/{name}/export", s.export)
	d.Post("/skills/{name}/delete", func(v *Visit) error {
		err := skills.Delete(v.Context(), v.Principal, v.Param("name"), v.preconditionIfSent())
		return v.finish(overtaken(err, "nothing was deleted, because the skill has changed since you opened it"), "/skills", "Deleted "+v.Param("name")+".")
	}, s.show)
}

func (s skillPages) list(v *Visit) error {
	if v.Field("q") != "" {
		return throughAgent(s.search)(v)
	}
	return s.showList(v, skillsPage{})
}

func (s skillPages) showList(v *Visit, page skillsPage) (err error) {
	if page.List, err = s.skills.List(v.Context(), access.Caller{Principal: v.Principal}, v.Page()); err != nil {
		return err
	}
	return v.Render("skills", "Skills", page)
}

func (s skillPages) search(v *Visit, c access.Caller) error {
	var page skillsPage
	err := v.compute(func() (err error) {
		page.Found, err = s.skills.Search(v.Context(), c, skill.Question{Query: v.Field("q"), MaxResults: 10})
		return err
	})
	if err != nil {
		return err
	}
	return v.Render("skills", "Skills", page)
}

// upload replaces skills only once it has named them. The confirmation holds the
// archive's digest and the skills' version, so it covers no other ZIP and no later edit.
func (s skillPages) upload(v *Visit) error {
	files := v.files("files")
	if len(files) != 1 {
		return fault.Invalid("choose one ZIP file")
	}
	digest := fmt.Sprintf("%x@", sha256.Sum256(files[0].Content))
	var confirmed int
	if version, same := strings.CutPrefix(v.Field("replace"), digest); same {
		confirmed, _ = strconv.Atoi(version) // anything else confirms nothing
	}
	done, err := s.skills.Import(v.Context(), v.Principal, files[0].Content, db.Precondition{ExpectedVersion: &confirmed})
	if isOvertaken(err) {
		v.problem = v.explain(err)
		return s.showList(v, skillsPage{Replaces: done.Updated, Confirmation: fmt.Sprint(digest, done.Version)})
	}
	notice := []string{uploadNotice(len(done.Created), done.Updated, len(done.Unchanged))}
	for _, file := range done.LeftOut {
		notice = append(notice, "Left out "+file.Path+": "+file.Reason+".")
	}
	return v.finish(err, "/skills", strings.Join(notice, " "))
}

func (s skillPages) show(v *Visit) error {
	found, err := s.skills.Get(v.Context(), v.Principal, v.Param("name"))
	if err != nil {
		return err
	}
	return v.Render("skill", found.Name, found)
}

func (s skillPages) export(v *Visit) error {
	archive, err := s.skills.Export(v.Context(), v.Principal, v.Param("name"))
	if err != nil {
		return err
	}
	v.W.Header().Set("Content-Type", "application/zip")
	v.W.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": v.Param("name") + ".zip"}))
	v.W.Write(archive) //nolint:errcheck // only a client that has gone fails it
	return nil
}
