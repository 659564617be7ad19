package memory

import (
	"iter"
	"strings"
)

// A folderMap holds one owner's documents as folder -> full path -> text, so that listing a folder
// reads only that folder. A folder's path ends in a slash, except the root's, which is "". Each
// subfolder is also an entry of its parent, with empty text.
type folderMap map[string]map[string]string

func parentFolder(path string) string {
	return path[:strings.LastIndexByte(strings.TrimSuffix(path, "/"), '/')+1]
}

func isFolder(path string) bool { return path == "" || path[len(path)-1] == '/' }

func (m folderMap) get(path string) (content string, ok bool) {
	if isFolder(path) {
		return "", false
	}
	content, ok = m[parentFolder(path)][path]
	return content, ok
}

func (m folderMap) put(path, content string) {
	folder := parentFolder(path)
	if m[folder] == nil {
		m[folder] = map[string]string{}
		if folder != "" {
			m.put(folder, "")
		}
	}
	m[folder][path] = content
}

// remove deletes path, and any parent folders that become empty.
func (m folderMap) remove(path string) {
	folder := parentFolder(path)
	if delete(m[folder], path); len(m[folder]) == 0 {
		delete(m, folder)
		if folder != "" {
			m.remove(folder)
		}
	}
}

func (m folderMap) documents() iter.Seq2[string, string] {
	return func(yield func(path, content string) bool) {
		for _, entries := range m {
			for path, content := range entries {
				if !isFolder(path) && !yield(path, content) {
					return
				}
			}
		}
	}
}
