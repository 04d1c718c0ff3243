package onboard

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/nodeyard/nodeyard/services/base/fault"
)

// loader is the only command that is ever sent, so no value shows in the host's list of
// processes. It skips a password that sudo didn't ask for, and runs the line after the mark.
const (
	loaderMark = "nodeyard-begin"
	loader     = `sh -c 'l=; until [ "$l" = ` + loaderMark + ` ]; do read -r l || exit 125; done; read -r l; eval "$(printf %s "$l" | base64 -d)"'`
)

// frame runs NODEYARD_SCRIPT, and ends it with its children when the connection closes.
const frame = `exec 2>&1
export PATH="$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin"
trap 'exit 143' TERM
if [ -n "${NODEYARD_UPLOAD_BYTES:-}" ]; then
  NODEYARD_UPLOAD=$(mktemp) || exit
  export NODEYARD_UPLOAD
  trap 'rm -f "$NODEYARD_UPLOAD"' EXIT
  head -c "$NODEYARD_UPLOAD_BYTES" >"$NODEYARD_UPLOAD"
  [ "$(wc -c <"$NODEYARD_UPLOAD")" -eq "$NODEYARD_UPLOAD_BYTES" ] || exit
fi
exec 3<&0
(trap '' TERM; read -r _ <&3; kill -s TERM 0; sleep 2; kill -s KILL 0) >/dev/null 2>&1 &
watcher=$!
sh -ec "$NODEYARD_SCRIPT" </dev/null 3<&-
status=$?
kill -s KILL "$watcher"
exit "$status"
`

// variable is one value for a script.
type variable struct{ name, value string }

// script is one thing to run on a host, as root.
type script struct {
	// agentTokenHash is set if the variables hold a new token for the agent.
	agentTokenHash string
	text           string
	variables      []variable
	// upload, if set, is the path of a local file that the script finds at NODEYARD_UPLOAD.
	upload string
}

// shell is a connection, and the way to root on it.
type shell struct {
	client *ssh.Client
	// sudo stands before each command, and password before its input. Either may be empty.
	sudo, password string
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func (sh *shell) run(ctx context.Context, s script, output io.Writer) error {
	variables, payload := append(slices.Clip(s.variables), variable{"SCRIPT", s.text}), io.Reader(strings.NewReader(""))
	if s.upload != "" {
		file, err := os.Open(s.upload)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		variables, payload = append(variables, variable{"UPLOAD_BYTES", strconv.FormatInt(info.Size(), 10)}), file
	}
	var text strings.Builder
	for _, v := range variables {
		text.WriteString("export NODEYARD_" + v.name + "=" + quote(v.value) + "\n")
	}
	lines := sh.password + "\n" + loaderMark + "\n" + base64.StdEncoding.EncodeToString([]byte(text.String()+frame)) + "\n"
	return sh.exec(ctx, sh.sudo+loader, io.MultiReader(strings.NewReader(lines), payload), false, output)
}

// exec closes the whole connection when ctx ends: that works on a host that no longer answers, and a run ends with its step.
func (sh *shell) exec(ctx context.Context, command string, input io.Reader, thenClose bool, output io.Writer) error {
	defer context.AfterFunc(ctx, sh.close)()
	session, err := sh.client.NewSession()
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	defer func() { _ = session.Close() }()
	stdin, _ := session.StdinPipe() // It fails only on a session that has started.
	session.Stdout, session.Stderr = output, output
	if err = session.Start(command); err == nil {
		// A command that ends early stops reading, and its exit status says why.
		_, _ = io.Copy(stdin, input)
		if thenClose {
			_ = stdin.Close()
		}
		err = session.Wait()
	}
	return cmp.Or(ctx.Err(), err)
}

func (sh *shell) close() { _ = sh.client.Close() }

func exitStatus(err error) (status int, exited bool) {
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus(), true
	}
	return 0, err == nil
}

// becomeRoot finds out whether the user is root, or may be through sudo, with or without its password.
func (sh *shell) becomeRoot(ctx context.Context, login SSH) error {
	const notFound = 127
	status := 0
	for _, way := range []shell{{}, {sudo: "sudo -n "}, {sudo: "sudo -S -p '' ", password: login.Password}} {
		if strings.Contains(way.sudo, "-S") && (way.password == "" || status == notFound) {
			break
		}
		err := sh.exec(ctx, way.sudo+`sh -c 'test "$(id -u)" = 0'`, strings.NewReader(way.password+"\n"), true, io.Discard)
		var exited bool
		if status, exited = exitStatus(err); !exited {
			return lostConnection(login.Address, err)
		}
		if status == 0 {
			sh.sudo, sh.password = way.sudo, way.password
			return nil
		}
	}
	switch {
	case status == notFound:
		return fault.New(fault.Conflict, "sudo-missing", "User %s is not root, and the host has no sudo. Sign in as root, or install sudo.", login.User)
	case login.Password == "":
		return fault.New(fault.Conflict, "sudo-refused", "User %s can't use sudo without a password. Give the password too, or sign in as root.", login.User)
	}
	return fault.New(fault.Conflict, "sudo-refused", "sudo refused user %s or the password. Add the user to the sudoers, or sign in as root.", login.User)
}

func lostConnection(address string, err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return timedOut(address)
	}
	return fault.New(fault.Conflict, "ssh-failed", "The connection to %s was lost: %v.", address, err)
}
