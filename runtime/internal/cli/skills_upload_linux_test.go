package cli

import (
	"fmt"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestReplacingASkillIsNamedAndConfirmed(t *testing.T) {
	serving(t)
	skillOf := func(author string) string {
		return testenv.WriteFiles(t, t.TempDir(), map[string]string{"SKILL.md": "---\nname: review\ndescription: By " + author + ".\n---\n"})
	}
	atTerminal := func(args ...string) (terminal, *transcript, chan int) {
		term, output, code := newTerminal(t), &transcript{}, make(chan int, 1)
		go func() {
			code <- Program{Stdin: term.device, Stdout: output, Stderr: output}.Run(t.Context(), append([]string{"skills", "upload"}, args...))
		}()
		return term, output, code
	}
	_, _, code := atTerminal(skillOf("Ann"))
	assert.Equal(t, "a new skill needs no answer", <-code, 0)

	for _, step := range []struct {
		meanwhile, answer string
		code              int
		author            string
	}{{"", "\n", exitConflict, "Ann"}, {"Carol", "y\n", exitConflict, "Carol"}, {"", "y\n", 0, "Bob"}} {
		term, output, code := atTerminal(skillOf("Bob"))
		output.await(t, "Replace them")
		assert.Contains(t, output.String(), "names: review")
		if step.meanwhile != "" {
			dewee(t, 0, "skills", "upload", skillOf(step.meanwhile)).prints("Replaced review")
		}
		fmt.Fprint(term.keyboard, step.answer)
		assert.Equal(t, "exit code", <-code, step.code)
		dewee(t, 0, "skills", "show", "review").prints("By " + step.author)
	}

	_, output, code := atTerminal(skillOf("Dan"), "--yes")
	assert.Equal(t, "with --yes", <-code, 0)
	assert.Contains(t, output.String(), "Replaced review")
}
