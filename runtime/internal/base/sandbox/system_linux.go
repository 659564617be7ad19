package sandbox

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"strconv"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// executable is this very program, even once an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

func landlockVersion() int {
	version, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return version
}

var canConfine = func() bool { return landlockVersion() > 0 }

// spawn gives the child one end of a pipe whose other end stays with the keeper.
// Should the keeper be killed along with the runtime, the pipe closes, and the
// kernel sends the child's group the signal that the pipe was told to.
func spawn(order order) (pid int, err error) {
	var tripwire [2]int
	if err := errors.Join(
		unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), // or the child could reach our memory through the confined thread
		unix.Pipe2(tripwire[:], unix.O_CLOEXEC),
	); err != nil {
		return 0, err
	}
	held := uintptr(tripwire[0])
	if pid, err = forkConfined(order, held); err != nil {
		return 0, err
	}
	// These fail only for a child that has already ended.
	_, _ = unix.FcntlInt(held, unix.F_SETSIG, int(unix.SIGKILL))
	_, _ = unix.FcntlInt(held, unix.F_SETOWN, -pid)
	_, _ = unix.FcntlInt(held, unix.F_SETFL, unix.O_ASYNC)
	return pid, nil
}

// forkConfined forks from a thread that confines itself and then ends, so the
// child inherits limits that the keeper does not have.
func forkConfined(order order, extra uintptr) (pid int, err error) {
	if order.Access == nil {
		return order.forkExec(extra)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if err = confineThread(order.Access); err == nil {
			pid, err = order.forkExec(extra)
		}
	}()
	<-done
	return pid, err
}

// confineThread applies every Landlock limit that the kernel has, other than
// those on the network. Each version also closes other processes' memory and
// environment, but not to root's capabilities, so those go too.
func confineThread(a *access) error {
	limits := landlock.V11
	limits.HandledAccessNet = 0
	ruleset, flags, err := limits.BestEffort().NewRulesetFD(a.rules()...)
	if err != nil {
		return err
	}
	if ruleset < 0 {
		return errors.New("the kernel did not enforce the sandbox")
	}
	defer unix.Close(ruleset)
	var none [2]unix.CapUserData
	return errors.Join(
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
		unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]),
		ll.LandlockRestrictSelf(ruleset, flags),
	)
}

func (a *access) rules() []landlock.Rule {
	rules := []landlock.Rule{landlock.PathAccess(ll.AccessFSReadDir, a.List...).IgnoreIfMissing()}
	for _, path := range a.Read {
		rule := landlock.ROFiles(path)
		if isFolder(path) {
			rule = landlock.RODirs(path)
		}
		rules = append(rules, rule.IgnoreIfMissing())
	}
	// The first version cannot allow moves between folders.
	canMove := landlockVersion() > 1
	for _, path := range a.Write {
		rule := landlock.RWFiles(path)
		if isFolder(path) {
			if rule = landlock.RWDirs(path); canMove {
				rule = rule.WithRefer()
			}
		}
		rules = append(rules, rule.WithResolveUnix().IgnoreIfMissing())
	}
	return rules
}

// adopted lists the keeper's children.
func adopted() (pids []int) {
	keeper := strconv.Itoa(os.Getpid())
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// "pid (name) state parent ...", where the name may hold anything.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 && string(fields[1]) == keeper {
			pids = append(pids, pid)
		}
	}
	return pids
}
