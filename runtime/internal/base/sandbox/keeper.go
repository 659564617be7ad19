package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// A keeper is a copy of this program that stands between the runtime and one
// child. A killed runtime cannot clean up, but the kernel closes its end of
// the lifeline, and the keeper then does. It stays outside the sandbox.
const keeperName = "dewee-keeper"

const (
	lifelineFD = 3
	reportsFD  = 4

	inputGrace  = 500 * time.Millisecond // to notice the end of its input
	signalGrace = 1500 * time.Millisecond
	sweepLimit  = 5 * time.Second // a process stuck in the kernel cannot be killed
)

// Taking over here, and not in main, lets every program that can start a
// child be its keeper, and spares it the set-up of the other packages.
func init() {
	if len(os.Args) == 1 && os.Args[0] == keeperName {
		keep()
		os.Exit(0)
	}
}

// An order is what the runtime writes to the lifeline.
type order struct {
	Program string
	Args    []string
	Env     []string
	Home    string
	Hasty   bool
	Access  *access // nil with the sandbox off
}

// keep carries out an order. Once all is cleaned up, it reports how the child failed, if it did.
func keep() {
	syscall.CloseOnExec(lifelineFD)
	syscall.CloseOnExec(reportsFD)
	lifeline, reports := os.NewFile(lifelineFD, "lifeline"), json.NewEncoder(os.NewFile(reportsFD, "reports"))
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	var order order
	if json.NewDecoder(lifeline).Decode(&order) != nil {
		return
	}
	go func() {
		_, _ = io.Copy(io.Discard, lifeline)
		stop <- syscall.SIGHUP
	}()

	var failure string
	if pid, err := spawn(order); err != nil {
		failure = "could not start: " + err.Error()
	} else {
		os.Stdin.Close()
		os.Stdout.Close()
		failure = watch(pid, stop, order.Hasty)
	}
	removeHome(order.Home)
	_ = reports.Encode(failure) // the runtime may be gone
}

func (o order) forkExec(extra ...uintptr) (pid int, err error) {
	return syscall.ForkExec(o.Program, append([]string{o.Program}, o.Args...), &syscall.ProcAttr{
		Dir: o.Home, Env: o.Env, Files: append([]uintptr{0, 1, 2}, extra...),
		// A session is a process group too, and has no terminal to type into.
		Sys: &syscall.SysProcAttr{Setsid: true},
	})
}

// watch returns once the child and its descendants are gone, with how the
// child failed, if it did.
func watch(pid int, stop <-chan os.Signal, hasty bool) (failure string) {
	exited, childless := make(chan syscall.WaitStatus, 1), make(chan struct{})
	go reap(pid, exited, childless)
	defer sweep(pid, childless)

	var escalate <-chan time.Time
	for signalled := false; ; {
		select {
		case status := <-exited:
			return describe(status)
		case <-stop:
			if hasty {
				return "was killed"
			}
			stop, escalate = nil, time.After(inputGrace)
		case <-escalate:
			if signalled {
				return "was killed"
			}
			_ = syscall.Kill(-pid, syscall.SIGTERM)
			signalled, escalate = true, time.After(signalGrace)
		}
	}
}

// reap collects the child, and the orphans that the keeper adopts.
func reap(child int, exited chan<- syscall.WaitStatus, childless chan<- struct{}) {
	defer close(childless)
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
		if pid == child {
			exited <- status
		}
	}
}

// sweep kills the group, and then those who left it: each becomes the keeper's
// own child when its parent dies.
func sweep(group int, childless <-chan struct{}) {
	_ = syscall.Kill(-group, syscall.SIGKILL)
	for giveUp := time.After(sweepLimit); ; {
		select {
		case <-childless:
			return
		case <-giveUp:
			return
		case <-time.After(10 * time.Millisecond):
			for _, pid := range adopted() {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
	}
}

func describe(status syscall.WaitStatus) string {
	switch {
	case status.Signaled():
		return fmt.Sprintf("ended on signal %d (%v)", status.Signal(), status.Signal())
	case status.ExitStatus() != 0:
		return fmt.Sprintf("exited with status %d", status.ExitStatus())
	}
	return ""
}
