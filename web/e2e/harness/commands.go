package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
)

// Command is a run of the command line in a pipe. Its Output has its errors too.
type Command struct {
	*lab.Process
	t testing.TB
	// Home is its only folder: for its work, its home and its temporary files.
	Home string
}

// NewCommand prepares the binary, with a home folder of its own and no other environment.
func NewCommand(t testing.TB, environment []string, args ...string) *exec.Cmd {
	t.Helper()
	labtest.Slow(t)
	path, err := Binary()
	labtest.Must(t, err)
	command := exec.Command(path, args...)
	command.Dir = t.TempDir()
	command.Env = append([]string{"HOME=" + command.Dir, "TMPDIR=" + command.Dir, "GORACE=atexit_sleep_ms=0"}, environment...)
	return command
}

// Run starts a command.
func Run(t testing.TB, environment []string, args ...string) Command {
	t.Helper()
	command := NewCommand(t, environment, args...)
	process, err := lab.StartProcess(command, filepath.Join(t.TempDir(), "output"))
	labtest.Must(t, err)
	t.Cleanup(process.Kill)
	return Command{process, t, command.Dir}
}

// Ends waits for the exit code, and checks that the output has the words and that no file is left.
func (c Command) Ends(code int, words ...string) Command {
	c.t.Helper()
	if !labtest.Soon(func() bool { return Exited(c.Process) }) || c.ExitCode() != code {
		c.Kill()
		c.t.Fatalf("it exits with %d, want %d: %s", c.ExitCode(), code, c.Output())
	}
	for _, word := range words {
		if !strings.Contains(c.Output(), word) {
			c.t.Fatalf("it doesn't say %q: %s", word, c.Output())
		}
	}
	if left, _ := os.ReadDir(c.Home); len(left) > 0 || strings.Contains(c.Output(), "\x1b") {
		c.t.Fatalf("it leaves the files %v, or draws in a pipe: %q", left, c.Output())
	}
	return c
}

// CommandEnvironment has a command call the server.
func (s *Server) CommandEnvironment(token string) []string {
	return []string{"NODEYARD_SERVER=" + s.URL, "NODEYARD_TOKEN=" + token}
}
