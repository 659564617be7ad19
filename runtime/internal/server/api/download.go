package api

import "mime"

// A download is a response that a browser saves as a file.
type download struct {
	Type        string `header:"Content-Type"`
	Disposition string `header:"Content-Disposition"`
	Body        []byte
}

func newDownload(name, contentType string, content []byte) *download {
	return &download{Type: contentType, Disposition: mime.FormatMediaType("attachment", map[string]string{"filename": name}), Body: content}
}
