package dashboard

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/memory"
)

type memoryPages struct{ memories *memory.Service }

// Memory adds the pages that search, edit and upload an agent's documents. The
// agent, the scope and the path are in the query, where a path needs no cleaning.
func (d *Dashboard) Memory(memories *memory.Service) {
	m := memoryPages{memories}
	list, document := throughAgent(m.list), throughAgent(m.document)
	d.Get("/memory", list)
	d.Upload("/memory/upload", memory.MaxImportBytes+maxForm, throughAgent(m.upload), list)
	d.Get("/memory/document", document)
	d.Editor("/memory/document", "content", 3*memory.MaxDocumentBytes, throughAgent(m.save), document)
	d.Post("/memory/delete", throughAgent(m.remove), document)
}

func documentName(v *Visit) memory.Name {
	name := memory.Name{Path: v.form.Get("path")}
	if memory.Scope(v.Field("scope")) == memory.Personal {
		name.UserID = v.Principal.UserID
	}
	return name
}

func (m memoryPages) list(v *Visit, c access.Caller) error {
	page := struct {
		memory.DocumentList
		memory.Found

		Agent   string
		Agents  []tenant.Agent
		Version int64 // of the agent's memory
	}{Agent: c.Agent.Key, Version: c.Agent.MemoryVersion.Number}
	agents, err := v.agents()
	if err != nil {
		return err
	}
	page.Agents = agents
	if query := v.Field("q"); query != "" {
		err = v.compute(func() (err error) {
			page.Found, err = m.memories.Search(v.Context(), c.Principal, c.Agent, "", memory.Question{Query: query, MaxResults: 20})
			return err
		})
	} else {
		page.DocumentList, err = m.memories.List(v.Context(), c.Principal, c.Agent, memory.Filter{Scope: memory.Scope(v.Field("show"))}, v.Page())
	}
	if err != nil {
		return err
	}
	return v.Render("memory", "Memory", page)
}

func (m memoryPages) upload(v *Visit, c access.Caller) error {
	upload := memory.Upload{Folder: v.Field("folder"), UserID: documentName(v).UserID, Precondition: db.Precondition{ExpectedVersion: new(0)}}
	if v.checked("replace") {
		// A script that names no version replaces what is there now.
		upload.Precondition.ExpectedVersion = cmp.Or(v.preconditionIfSent().ExpectedVersion, new(int(c.Agent.MemoryVersion.Number)))
	}
	for _, file := range v.files("files") {
		upload.Files = append(upload.Files, memory.File{Name: file.Name, Content: bytes.NewReader(file.Content)})
	}
	done, err := m.memories.Upload(v.Context(), c.Principal, c.Agent, upload)
	if isOvertaken(err) && len(done.Replaced) > 0 && !v.checked("replace") {
		// This names no newer change, so the form must keep its version.
		err = fault.Conflict("nothing was uploaded, because %s with other text; to overwrite that, tick Replace", existing(done.Replaced))
	}
	list, scope := url.Values{"agent": {c.Agent.Key}}, memory.Shared
	if upload.UserID != "" {
		scope = memory.Personal
	}
	if v.Field("show") != "" {
		list.Set("show", string(scope))
	}
	notice := fmt.Sprintf("%s They are %s documents of the agent %s.", uploadNotice(done.Created, done.Replaced, done.Unchanged), scope, c.Agent.Key)
	return v.finish(err, "/memory?"+list.Encode(), notice)
}

func existing(paths []string) string {
	if len(paths) == 1 {
		return paths[0] + " exists"
	}
	return strings.Join(paths, ", ") + " exist"
}

type documentPage struct {
	memory.Document // as it is stored; at version 0 if it is not

	Agent string
	// Typed is the text of a refused edit.
	Typed string
	// Overtaken is set if it was refused because the stored text is no longer what the edit began from.
	Overtaken bool
}

func (m memoryPages) document(v *Visit, c access.Caller) (err error) {
	page := documentPage{Agent: c.Agent.Key}
	if name := documentName(v); name.Path != "" {
		// A refused edit is shown again even if it has no document, so that its text is not lost.
		if page.Document, err = m.memories.Get(v.Context(), c.Principal, c.Agent, name); err != nil && !v.form.Has("content") {
			return err
		}
	}
	if v.problem != nil && v.form.Has("content") {
		page.Typed, page.Overtaken = v.Text("content"), isOvertaken(v.problem)
	}
	return v.Render("document", cmp.Or(page.Path, "New document"), page)
}

func (m memoryPages) save(v *Visit, c access.Caller) error {
	saved, err := m.memories.Put(v.Context(), c.Principal, c.Agent, documentName(v), v.Text("content"), v.precondition())
	if err != nil {
		return overtaken(err, "nothing was saved, because that would undo someone else's change")
	}
	query := url.Values{"agent": {c.Agent.Key}, "scope": {v.Field("scope")}, "path": {saved.Path}}
	return v.Done("/memory/document?"+query.Encode(), "Saved.")
}

func (m memoryPages) remove(v *Visit, c access.Caller) error {
	name := documentName(v)
	if err := m.memories.Delete(v.Context(), c.Principal, c.Agent, name, v.precondition()); err != nil {
		return overtaken(err, "nothing was deleted, because the document has changed since you opened it")
	}
	return v.Done("/memory?agent="+c.Agent.Key, "Deleted "+name.Path+".")
}
