package folder

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	gitcache "github.com/go-git/go-git/v5/plumbing/cache"
	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/storer"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"
)

// A repository is a Git work tree.
type repository struct {
	top string
	// gitDir holds its HEAD, and commonDir all that a clone shares with its
	// linked worktrees. In the clone itself, both are top/.git.
	gitDir, commonDir string
}

// identify names the folder, and returns the rules that its repository, if it is
// in one, lays on it from above. A folder that the repository ignores stands alone.
func (f *Folder) identify() (rules ignoreRules, err error) {
	f.LocalSource = localSource(f.dir)
	f.Source = f.LocalSource

	repo, inner := findRepository(f.dir)
	if repo == nil {
		return rules, nil
	}
	if exclude := filepath.Join(repo.commonDir, "info", "exclude"); exists(exclude) {
		if rules, err = rules.with(exclude); err != nil {
			return rules, err
		}
	}
	for depth, name := range inner {
		if rules, err = rules.with(filepath.Join(repo.top, filepath.Join(inner[:depth]...), ".gitignore")); err != nil {
			return rules, err
		}
		if rules.ignore(name, true) {
			return ignoreRules{}, nil
		}
		rules = rules.into(name)
	}
	if remote := repo.origin(); remote != "" {
		f.Source = path.Join(remote, path.Join(inner...))
	} else {
		f.Source = localSource(filepath.Join(repo.clone(), filepath.Join(inner...)))
	}
	f.repo, f.Head, f.workTrees = repo, repo.head(), []*repository{repo}
	return rules, nil
}

func localSource(dir string) string {
	machine, _ := os.Hostname() // without one, the path alone must do
	machine, _, _ = strings.Cut(machine, ".")
	return strings.ToLower(machine) + ":" + dir
}

// findRepository returns the work tree that dir is in, if any, and the way down to dir.
func findRepository(dir string) (repo *repository, inner []string) {
	for !exists(filepath.Join(dir, ".git")) {
		parent := filepath.Dir(dir)
		if parent == dir {
			return nil, nil
		}
		inner = slices.Insert(inner, 0, filepath.Base(dir))
		dir = parent
	}
	return repositoryAt(dir), inner
}

func repositoryAt(top string) *repository {
	gitDir := followPointer(filepath.Join(top, ".git"), "gitdir: ", filepath.Join(top, ".git"))
	return &repository{top: top, gitDir: gitDir, commonDir: followPointer(filepath.Join(gitDir, "commondir"), "", gitDir)}
}

// followPointer returns the folder that a file names after the prefix, or else
// otherwise. Worktrees and submodules find their repository through such files.
func followPointer(file, prefix, otherwise string) string {
	content, err := os.ReadFile(file)
	target, found := strings.CutPrefix(strings.TrimSpace(string(content)), prefix)
	if err != nil || !found {
		return otherwise
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(filepath.Dir(file), target)
	}
	if target, err = filepath.EvalSymlinks(target); err != nil {
		return otherwise
	}
	return target
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// clone returns the folder that a linked worktree was added from, or else the work tree's own top.
func (r *repository) clone() string {
	if r.commonDir == r.gitDir {
		return r.top
	}
	return strings.TrimSuffix(r.commonDir, string(filepath.Separator)+".git")
}

// remoteURL splits the SSH and HTTPS forms alike into a host and a path,
// leaving behind the credentials that CI jobs put in the URL.
var remoteURL = regexp.MustCompile(`^(?:[a-z+]+://)?(?:.*@)?([^/:@]+)(?::\d+/|[:/])/*([^@?]+?)(?:\.git)?/*$`)

// origin returns the repository's remote as host/owner/name, or nothing.
func (r *repository) origin() string {
	file, err := os.Open(filepath.Join(r.commonDir, "config"))
	if err != nil {
		return ""
	}
	defer file.Close()
	config := gitconfig.New()
	if gitconfig.NewDecoder(file).Decode(config) != nil {
		return ""
	}
	parts := remoteURL.FindStringSubmatch(config.Section("remote").Subsection("origin").Option("url"))
	if parts == nil || strings.HasPrefix(parts[1], ".") || parts[1] == "file" {
		return ""
	}
	return strings.ToLower(parts[1] + "/" + parts[2])
}

func (r *repository) storage() *filesystem.Storage {
	files := dotgit.NewRepositoryFilesystem(osfs.New(r.gitDir), osfs.New(r.commonDir))
	// A clone made with --reference keeps its objects anywhere on the disk.
	return filesystem.NewStorageWithOptions(files, gitcache.NewObjectLRUDefault(), filesystem.Options{AlternatesFS: osfs.New("/")})
}

func (r *repository) head() string {
	head, err := storer.ResolveReference(r.storage(), plumbing.HEAD)
	if err != nil {
		return ""
	}
	return head.Hash().String()
}

// git runs a command that only reads. It must neither fetch, as a partial clone
// would, nor start a program that the repository's settings name.
func (r *repository) git(ctx context.Context, args ...string) (string, error) {
	git := exec.CommandContext(ctx, "git", append([]string{"--git-dir", r.gitDir, "-c", "core.fsmonitor="}, args...)...)
	git.Dir, git.Env = r.top, []string{"GIT_ALLOW_PROTOCOL="}
	output, err := git.Output()
	return string(output), err
}

// InRepository reports whether the folder is part of a Git work tree.
func (f *Folder) InRepository() bool { return f.repo != nil }

// Commit returns the id and the committer's time of what is checked out, for a folder
// in a repository. A scan does not read them, since that loads the index of every pack.
func (f *Folder) Commit(ctx context.Context) (id string, committed time.Time, err error) {
	if commit, err := object.GetCommit(f.repo.storage(), plumbing.NewHash(f.Head)); err == nil {
		return f.Head, commit.Committer.When, nil
	}
	// go-git needs no Git installed, but reads neither reftables nor SHA-256 repositories.
	line, err := f.repo.git(ctx, "rev-list", "-1", "--timestamp", "HEAD", "--")
	if err != nil {
		return "", time.Time{}, err
	}
	var seconds int64
	_, err = fmt.Sscan(line, &seconds, &id)
	return id, time.Unix(seconds, 0), err
}
