// Package sandbox runs programs that the runtime does not trust. A child has a
// minimal environment and a home that is thrown away. It cannot read the
// runtime's secrets, or it is not started. Nothing that it starts outlives it,
// nor the runtime, however the runtime ends.
package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// Command is a program to run.
type Command struct {
	Path string // a name on PATH, or a path
	Args []string
	Env  map[string]string // added to the minimal environment, and wins over it

	Files map[string]string // written into its home, by name
	Hasty bool              // Stop kills it at once, for a program that does harm by going on
}

// Process is a child that was started. Its owner must call Stop.
type Process struct {
	Stdin  *os.File // both honour deadlines
	Stdout *os.File

	lifeline *os.File // the keeper ends the child when this closes
	stderr   tail
	done     chan struct{}
	err      error
}

// Start runs a command, with its new home as the working directory. What the
// operator can put right is reported as a fault.
func (s *Sandbox) Start(command Command) (*Process, error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	env := environment(command.Env)
	program, err := findProgram(command.Path, env["PATH"])
	if err != nil {
		return nil, err
	}
	home, err := s.newHome(command.Files)
	if err != nil {
		return nil, fault.New(fault.KindUnavailable, "no_home", "cannot make a home for the process: %v", err)
	}
	order := order{Program: program, Args: command.Args, Env: env.at(home), Home: home, Hasty: command.Hasty}
	if !s.Off {
		order.Access = s.access(program, command.Args, env, home)
	}
	p, err := startKeeper(order)
	if err != nil {
		removeHome(home)
	}
	return p, err
}

// findProgram searches the child's PATH, which need not be the runtime's.
func findProgram(name, path string) (string, error) {
	candidates := []string{name}
	if filepath.Base(name) == name {
		candidates = nil
		for _, dir := range searchPath(path) {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, candidate := range candidates {
		if _, err := exec.LookPath(candidate); err == nil {
			return filepath.Abs(candidate)
		}
	}
	return "", fault.New(fault.KindUnavailable, "command_not_found", "%s is not installed where Dewee runs, or is not on its PATH", name)
}

func startKeeper(order order) (*Process, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	var pipes pipes
	stdin, stdout, lifeline, reports := pipes.toChild(), pipes.fromChild(), pipes.toChild(), pipes.fromChild()
	if pipes.err != nil {
		closeAll(append(pipes.ours, pipes.theirs...))
		return nil, pipes.err
	}
	p := &Process{Stdin: stdin, Stdout: stdout, lifeline: lifeline, done: make(chan struct{})}
	keeper := &exec.Cmd{
		Path: self, Args: []string{keeperName}, Dir: "/", Env: []string{"GOMAXPROCS=1"},
		Stdin: pipes.theirs[0], Stdout: pipes.theirs[1], Stderr: &p.stderr, ExtraFiles: pipes.theirs[2:],
		// In a group of its own, it survives a signal to the runtime's whole group.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
		WaitDelay:   time.Second,
	}
	err = keeper.Start()
	closeAll(pipes.theirs)
	if err != nil {
		closeAll(pipes.ours)
		return nil, fmt.Errorf("start a keeper: %w", err)
	}
	go func() {
		defer close(p.done)
		defer reports.Close()
		p.err = supervise(keeper, order, lifeline, reports)
	}()
	return p, nil
}

// supervise gives the keeper its order, and returns how the child ended.
func supervise(keeper *exec.Cmd, order order, lifeline, reports *os.File) error {
	_ = json.NewEncoder(lifeline).Encode(order) // a keeper that did not get it sends no report
	var failure string
	ended := json.NewDecoder(reports).Decode(&failure) == nil
	err := keeper.Wait()
	switch {
	case !ended:
		removeHome(order.Home)
		return fmt.Errorf("lost its keeper (%w)", err)
	case failure != "":
		return errors.New(failure)
	}
	return nil
}

// Done is closed once the child, all that it started, and its home are gone.
// What it wrote can still be read from Stdout.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits for Done. Its error continues the words "the process".
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Stderr returns the last few kilobytes that the child wrote there.
func (p *Process) Stderr() string { return p.stderr.String() }

// Stop closes the child's input, then signals it, then kills it, each after a
// moment's grace. It returns at Done, and may be called more than once.
func (p *Process) Stop() {
	p.Stdin.Close()
	p.lifeline.Close()
	<-p.done
	p.Stdout.Close()
}

// pipes are those to a keeper, in the order of its descriptors.
type pipes struct {
	ours, theirs []*os.File
	err          error
}

func (p *pipes) toChild() *os.File {
	r, w, err := os.Pipe()
	return p.add(w, r, err)
}

func (p *pipes) fromChild() *os.File { return p.add(os.Pipe()) }

func (p *pipes) add(ours, theirs *os.File, err error) *os.File {
	p.ours, p.theirs, p.err = append(p.ours, ours), append(p.theirs, theirs), errors.Join(p.err, err)
	return ours
}

func closeAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
