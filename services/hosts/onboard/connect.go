package onboard

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
	sshagent "golang.org/x/crypto/ssh/agent"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/base/textfile"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
)

const (
	dialTimeout      = 5 * time.Second
	handshakeTimeout = 8 * time.Second
)

// SSH says how to reach a host. Its secrets stay in memory, for one run.
type SSH struct {
	// Address is the host's internal IP if it is empty. The port is 22 unless it has one.
	Address string `json:"address"`
	User    string `json:"user"`
	// Password is also given to sudo.
	Password   string `json:"password"`
	PrivateKey string `json:"privateKey"`
	Passphrase string `json:"passphrase"`
	// Agent uses the server's ssh-agent.
	Agent bool `json:"agent"`
	// HostKey is the confirmed SHA256: fingerprint.
	HostKey string `json:"hostKey"`
}

// SeenKeyError carries the fingerprint that a host showed, where it was not the confirmed one.
type SeenKeyError struct{ Fingerprint string }

func (e *SeenKeyError) Error() string { return "the host key is " + e.Fingerprint }

var errOutOfRange = errors.New("the address is outside the allowed ranges")

func badLogin(format string, args ...any) error {
	return fault.New(fault.Invalid, "bad-ssh", format, args...)
}

func withPort(address string) (string, error) {
	full := strings.TrimSpace(address)
	if _, _, err := net.SplitHostPort(full); err != nil {
		full = net.JoinHostPort(strings.Trim(full, "[]"), "22")
	}
	if !heartbeat.IsHostPort(full) {
		return "", badLogin("The SSH address %q is not valid. Write it as 192.0.2.10, 192.0.2.10:2222 or [2001:db8::10]:2222.", phrase.Clip(address, 64))
	}
	return full, nil
}

// dial checks the very address that it connects to, so that no DNS answer can lead elsewhere.
func (s *Service) dial(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, KeepAlive: 10 * time.Second, Control: func(_, resolved string, _ syscall.RawConn) error {
		target, _ := netip.ParseAddrPort(resolved) // An invalid one is in no range.
		if ip := target.Addr().Unmap(); ip.IsUnspecified() || !slices.ContainsFunc(s.config.Ranges, func(allowed netip.Prefix) bool { return allowed.Contains(ip) }) {
			return errOutOfRange
		}
		return nil
	}}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	switch {
	case err == nil:
		return conn, nil
	case errors.Is(err, errOutOfRange):
		return nil, fault.New(fault.Forbidden, "address-not-allowed", "%s is outside the address ranges that Nodeyard may connect to.", address).SetBy("--onboard-cidrs")
	case errors.Is(err, syscall.ECONNREFUSED):
		return nil, fault.New(fault.Conflict, "ssh-refused", "%s refused the connection. Check that sshd runs, and on which port.", address)
	case os.IsTimeout(err):
		return nil, timedOut(address)
	}
	return nil, fault.New(fault.Conflict, "ssh-unreachable", "%s can't be reached: %v.", address, err)
}

func timedOut(address string) error {
	return fault.New(fault.Conflict, "ssh-timeout", "The connection to %s timed out. Check the address, the port and any firewall.", address)
}

// connect checks the host's key, which SSH does before it sends any credential.
func (s *Service) connect(ctx context.Context, login SSH, pinned string) (*ssh.Client, error) {
	expected := cmp.Or(pinned, login.HostKey)
	methods, release, err := login.methods()
	if err != nil {
		return nil, err
	}
	defer release()
	conn, err := s.dial(ctx, login.Address)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout)) // If it is closed, the handshake says so.

	secured, channels, requests, err := ssh.NewClientConn(conn, login.Address, &ssh.ClientConfig{
		User: login.User, Auth: methods,
		// OpenSSH's order, so that the fingerprint is the one that ssh shows.
		HostKeyAlgorithms: []string{ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256},
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if seen := ssh.FingerprintSHA256(key); seen != expected {
				return &SeenKeyError{seen}
			}
			return nil
		},
	})
	if err != nil {
		return nil, login.explain(err, pinned, len(methods) == 0)
	}
	return ssh.NewClient(secured, channels, requests), conn.SetDeadline(time.Time{})
}

func (l SSH) explain(err error, pinned string, noCredentials bool) error {
	switch seen, otherKey := errors.AsType[*SeenKeyError](err); {
	case otherKey && pinned != "":
		return fault.New(fault.Conflict, "host-key-changed", "The host key of %s has changed from %s to %s, so nothing was sent. If the machine was reinstalled, forget its key first.", l.Address, pinned, seen.Fingerprint).Because(seen)
	case otherKey:
		return fault.New(fault.NeedsConsent, "host-key-unconfirmed", "%s shows the host key %s. Compare it with the machine's own, and confirm it as hostKey. No credential was sent.", l.Address, seen.Fingerprint).Because(seen)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return timedOut(l.Address)
	case noCredentials:
		return fault.New(fault.Invalid, "ssh-credentials-required", "Give a password, a private key, or the server's ssh-agent.")
		// Some servers offer keyboard-interactive and then refuse it without a question (message 51).
	case strings.Contains(err.Error(), "unable to authenticate") || strings.Contains(err.Error(), "unexpected message type 51"):
		return fault.New(fault.Invalid, "ssh-auth-failed", "%s rejected the password or key of user %s. Check them, and that sshd lets this user in that way.", l.Address, l.User)
	}
	return fault.New(fault.Conflict, "ssh-failed", "The SSH handshake with %s failed: %s.", l.Address, phrase.Clip(strings.TrimPrefix(err.Error(), "ssh: handshake failed: "), 200))
}

func (l SSH) methods() (methods []ssh.AuthMethod, release func(), err error) {
	release = func() {}
	switch {
	case l.PrivateKey != "":
		signer, err := l.signer()
		return []ssh.AuthMethod{ssh.PublicKeys(signer)}, release, err
	case l.Agent:
		conn, err := (&net.Dialer{Timeout: dialTimeout}).Dial("unix", os.Getenv("SSH_AUTH_SOCK"))
		if err != nil {
			return nil, nil, badLogin("The server has no ssh-agent. Start it with SSH_AUTH_SOCK set, or give a key.")
		}
		_ = conn.SetDeadline(time.Now().Add(dialTimeout + handshakeTimeout))
		return []ssh.AuthMethod{ssh.PublicKeysCallback(sshagent.NewClient(conn).Signers)}, func() { _ = conn.Close() }, nil
	case l.Password != "":
		return []ssh.AuthMethod{ssh.Password(l.Password), ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{l.Password}, len(questions)), nil
		})}, release, nil
	}
	return nil, release, nil
}

func (l SSH) signer() (ssh.Signer, error) {
	text, _ := textfile.Decode([]byte(l.PrivateKey)) // What isn't text is no key either.
	key := []byte(strings.TrimSpace(text) + "\n")
	signer, err := ssh.ParsePrivateKey(key)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked && l.Passphrase == "" {
		return nil, badLogin("The private key is encrypted. Give its passphrase.")
	} else if locked {
		if signer, err = ssh.ParsePrivateKeyWithPassphrase(key, []byte(l.Passphrase)); err != nil {
			return nil, badLogin("The passphrase doesn't open the private key.")
		}
	}
	if err != nil {
		return nil, badLogin("The private key can't be read. Paste all of it, from BEGIN to END, in OpenSSH or PEM format.")
	}
	return signer, nil
}

func (l SSH) secrets() []string {
	return append(strings.Fields(keyArmour.ReplaceAllString(l.PrivateKey, "")), l.Password, l.Passphrase)
}

var keyArmour = regexp.MustCompile(`-----[A-Z ]+-----`)
