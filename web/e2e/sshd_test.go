//go:build linux

package e2e_test

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/nodeyard/nodeyard/services/hosts/onboard"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

const sshPassword = `pass 'word" $(for tests)`

// sshHost is real OpenSSH on loopback, in mount and PID namespaces of its own, so the machine's files stay untouched.
// Users root and sudoer (with a password) can become root; plain and stranger can't, and stranger finds no sudo.
type sshHost struct {
	*lab.Process
	t *testing.T
	// folder is /srv on the host.
	folder      string
	port        int
	key         ed25519.PrivateKey
	fingerprint string
}

const bootHost = `
cp -a /etc "$1/etc"; mount --bind "$1/etc" /etc; mount --bind "$1" /srv
for folder in /usr/local/bin /var/lib /var/log /var/mail /run /home /root; do mount -t tmpfs tmpfs "$folder"; done
mkdir /run/sshd /run/bare; ln -s /bin/sh /usr/bin/id /run/bare/
for user in sudoer plain stranger; do useradd -m -l -s /bin/sh "$user"; done
for user in root sudoer plain stranger; do printf '%s:%s\n' "$user" "$2"; done | chpasswd -c SHA256
echo 'sudoer ALL=(ALL) ALL' >/etc/sudoers.d/sudoer
printf 'Defaults !fqdn\n' >>/etc/sudoers.d/sudoer
install -m 644 /srv/authorized /etc/ssh/authorized
exec /usr/sbin/sshd -D -e -f /srv/sshd_config`

func startSSHHost(t *testing.T, port int) *sshHost {
	if harness.FindProgram(t, "sshd"); exec.Command("unshare", "--mount", "--pid", "--fork", "true").Run() != nil {
		labtest.Missing(t, errors.New("a private mount namespace takes root"))
	}
	h := &sshHost{t: t, folder: t.TempDir(), port: port}
	if port == 0 {
		h.port, _ = lab.FreePort(t.Context())
	}
	_, hostKey, _ := ed25519.GenerateKey(nil)
	_, h.key, _ = ed25519.GenerateKey(nil)
	public := func(key ed25519.PrivateKey) ssh.PublicKey { p, _ := ssh.NewPublicKey(key.Public()); return p }
	h.fingerprint = ssh.FingerprintSHA256(public(hostKey))
	listen := "ListenAddress 127.0.0.1\n"
	if hasIPv6() {
		listen += "ListenAddress ::1\n"
	}
	h.write("host_key", pemOf(hostKey, ""))
	h.write("authorized", string(ssh.MarshalAuthorizedKey(public(h.key))))
	h.write("sshd_config", fmt.Sprintf("Port %d\n%sHostKey /srv/host_key\nAuthorizedKeysFile /etc/ssh/authorized\nPermitRootLogin yes\nLogLevel VERBOSE\n"+
		"Match User stranger\nSetEnv PATH=/run/bare\n", h.port, listen))
	var err error
	h.Process, err = lab.StartProcess(exec.Command("unshare", "--mount", "--propagation=private", "--pid", "--fork", "--kill-child", "--mount-proc",
		"sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin"+bootHost, "boot", h.folder, sshPassword), filepath.Join(t.TempDir(), "log"))
	labtest.Must(t, err)
	t.Cleanup(h.stop)
	harness.AwaitOutput(t, h.Process, "(listening on 127)")
	return h
}

func hasIPv6() bool {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "[::1]:0")
	return err == nil && listener.Close() == nil
}

func (h *sshHost) address() string { return fmt.Sprint("127.0.0.1:", h.port) }

func (h *sshHost) stop() {
	h.Kill()
	labtest.Eventually(h.t, "sshd is gone", func() bool {
		conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", h.address())
		return err != nil || conn.Close() != nil
	})
}

func (h *sshHost) write(name, content string) {
	labtest.Must(h.t, os.WriteFile(filepath.Join(h.folder, name), []byte(content), 0o600))
}

func (h *sshHost) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(h.folder, name))
	return string(content)
}

func pemOf(key ed25519.PrivateKey, passphrase string) string {
	block, _ := ssh.MarshalPrivateKey(key, "")
	if passphrase != "" {
		block, _ = ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))
	}
	return string(pem.EncodeToMemory(block))
}

// login is root's password and the confirmed key.
func (h *sshHost) login() onboard.SSH {
	return onboard.SSH{Address: h.address(), Password: sshPassword, HostKey: h.fingerprint}
}

// recipes writes a folder of them, and returns the flags that turn onboarding on.
func recipes(t *testing.T, texts ...string) []string {
	folder := t.TempDir()
	for i, text := range texts {
		labtest.Must(t, os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".yaml")), []byte(text), 0o600))
	}
	return []string{"--onboard-cidrs=127.0.0.1/32,::1/128", "--recipes-dir=" + folder}
}
