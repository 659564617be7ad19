package memory

import (
	"iter"
	"strings"
)

// A shelf holds the texts of one owner by folder, so that listing a folder
// costs no more than the folder. Every key is a whole path. A folder's ends in
// a slash, the top one is "", and each is an entry of its parent.
type shelf map[string]map[string]string

func folderOf(path string) string {
	return path[:strings.LastIndexByte(strings.TrimSuffix(path, "/"), '/')+1]
}

func isFolder(path string) bool { return path == "" || path[len(path)-1] == '/' }

func (s shelf) get(path string) (content string, ok bool) {
	if isFolder(path) {
		return "", false
	}
	content, ok = s[folderOf(path)][path]
	return content, ok
}

func (s shelf) put(path, content string) {
	folder := folderOf(path)
	if s[folder] == nil {
		s[folder] = map[string]string{}
		if folder != "" {
			s.put(folder, "")
		}
	}
	s[folder][path] = content
}

// remove also removes the folders that it leaves empty.
func (s shelf) remove(path string) {
	folder := folderOf(path)
	if delete(s[folder], path); len(s[folder]) == 0 {
		delete(s, folder)
		if folder != "" {
			s.remove(folder)
		}
	}
}

func (s shelf) documents() iter.Seq2[string, string] {
	return func(yield func(path, content string) bool) {
		for _, entries := range s {
			for path, content := range entries {
				if !isFolder(path) && !yield(path, content) {
					return
				}
			}
		}
	}
}
