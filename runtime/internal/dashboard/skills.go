package dashboard

import (
	"fmt"
	"mime"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/access"
	"github.com/dewee-mcp/dewee/runtime/internal/db"
	"github.com/dewee-mcp/dewee/runtime/internal/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/skill"
)

type skillPages struct{ skills *skill.Service }

type skillsPage struct {
	skill.List
	skill.Found
}

// Skills adds the pages that search, read, upload and delete skills.
func (d *Dashboard) Skills(skills *skill.Service) {
	s := skillPages{skills}
	d.Get("/skills", s.list)
	d.Upload("/skills", skill.MaxArchiveBytes, s.upload, s.list)
	d.Get("/skills/{name}", s.show)
	d.Get("/skills/{name}/export", s.export)
	d.Post("/skills/{name}/delete", func(v *Visit) error {
		return v.finish(skills.Delete(v.Context(), v.Principal, v.Param("name"), db.Terms{}), "/skills", "Deleted "+v.Param("name")+".")
	}, s.show)
}

func (s skillPages) list(v *Visit) error {
	if v.Field("q") != "" {
		return throughAgent(s.search)(v)
	}
	list, err := s.skills.List(v.Context(), access.Caller{Principal: v.Principal}, v.Page())
	if err != nil {
		return err
	}
	return v.Render("skills", "Skills", skillsPage{List: list})
}

func (s skillPages) search(v *Visit, c access.Caller) error {
	found, err := s.skills.Search(v.Context(), c, skill.Question{Query: v.Field("q"), MaxResults: 10})
	if err != nil {
		return err
	}
	return v.Render("skills", "Skills", skillsPage{Found: found})
}

func (s skillPages) upload(v *Visit) error {
	files := v.files("files")
	if len(files) != 1 {
		return fault.Invalid("choose one ZIP file")
	}
	done, err := s.skills.Upload(v.Context(), v.Principal, files[0].Content)
	notice := []string{fmt.Sprintf("Uploaded: %d added, %d replaced, %d unchanged.", len(done.Created), len(done.Updated), len(done.Unchanged))}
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
