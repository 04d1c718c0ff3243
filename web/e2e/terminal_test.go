//go:build linux

package e2e_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// terminal runs a command on a pseudo-terminal, as a shell does.
type terminal struct {
	t       *testing.T
	keys    *os.File
	command *exec.Cmd

	mu    sync.Mutex
	shown string
}

func inTerminal(t *testing.T, environment []string, args ...string) *terminal {
	keys, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	labtest.Must(t, err)
	labtest.Must(t, unix.IoctlSetPointerInt(int(keys.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keys.Fd()), unix.TIOCGPTN)
	labtest.Must(t, err)
	device, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	labtest.Must(t, err)

	tty := &terminal{t: t, keys: keys, command: harness.NewCommand(t, environment, args...)}
	tty.command.Stdin, tty.command.Stdout, tty.command.Stderr = device, device, device
	tty.command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	labtest.Must(t, tty.command.Start())
	labtest.Must(t, device.Close())
	labtest.Background(t, tty.read)
	t.Cleanup(func() { _ = tty.command.Process.Kill() })
	return tty
}

// read ends when the command does.
func (tty *terminal) read(context.Context) {
	defer func() { _ = tty.keys.Close() }()
	for buffer := make([]byte, 4096); ; {
		count, err := tty.keys.Read(buffer)
		if err != nil {
			return
		}
		tty.mu.Lock()
		tty.shown += string(buffer[:count])
		tty.mu.Unlock()
	}
}

// await forgets all that was shown up to the words.
func (tty *terminal) await(words string) {
	tty.t.Helper()
	var shown string
	if !labtest.Soon(func() bool {
		tty.mu.Lock()
		defer tty.mu.Unlock()
		shown = tty.shown
		if _, rest, found := strings.Cut(shown, words); found {
			tty.shown = rest
			return true
		}
		return false
	}) {
		tty.t.Fatalf("the terminal doesn't show %q: %q", words, shown)
	}
}

func (tty *terminal) answer(question, keys string) {
	tty.t.Helper()
	tty.await(question)
	_, err := tty.keys.WriteString(keys)
	labtest.Must(tty.t, err)
}

func (tty *terminal) ends(code int, words string) {
	tty.t.Helper()
	tty.await(words)
	if _ = tty.command.Wait(); tty.command.ProcessState.ExitCode() != code {
		tty.t.Errorf("it has %s, want the exit code %d", tty.command.ProcessState, code)
	}
}

func TestInATerminalItShowsThePlanAsksAndDrawsProgress(t *testing.T) {
	pool, node := harness.NewPool(t, labtest.Full)
	harness.Guarded(pool)
	pool.Run(pool.App("cache").With(lab.EmptyDir).StatefulSet(1))
	pool.Node()
	const ctrlC = "\x03"
	begin := func() *terminal {
		tty := inTerminal(t, fromKubeconfig(pool), "drain", node)
		tty.await(pool.Name + "/db-0")
		return tty
	}

	tty := begin()
	tty.answer("Drain "+node+" in full-lab? [y/N]", ctrlC)
	tty.ends(3, "Nothing was changed.")
	tty = begin()
	tty.answer("[y/N]", "y\n")
	tty.await("cache-0: Its data in emptyDir")
	tty.answer("Accept that? [y/N]", "\n")
	tty.ends(3, "Nothing was changed.")
	harness.LeftClean(pool)

	tty = begin()
	tty.answer("[y/N]", "y\n")
	tty.answer("Accept that? [y/N]", "yes\n")
	tty.await("\x1b[J[###############---------------] 1 of 2 pods gone\r\n  blocked")
	pool.DeleteBudget("db")
	tty.ends(0, node+": Drained")
}
