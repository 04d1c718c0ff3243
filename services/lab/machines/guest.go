//go:build linux

package machines

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/nodeyard/nodeyard/services/lab"
)

const (
	dialTimeout = 3 * time.Second
	// These cost an emulated processor much time, and guard nothing in a lab.
	withoutHardening = "mitigations=off init_on_alloc=0 nokaslr norandmaps audit=0 apparmor=0 transparent_hugepage=never nowatchdog cryptomgr.notests"
)

// Guest is one machine. Its disk starts as the kit's, and lasts across power cycles.
type Guest struct {
	Name, Address string
	// PrivateKey signs in as root, and HostKey is the fingerprint that the guest shows.
	PrivateKey, HostKey string

	number int
	kit    Kit
	folder string
	login  *ssh.ClientConfig
	qemu   *lab.Process
}

// NewGuest makes the guest of a number from 1 to 9, powered off, with its files in a folder. Call SetUpNetwork first.
func NewGuest(ctx context.Context, kit Kit, number int, folder string) (*Guest, error) {
	g := &Guest{Name: fmt.Sprint("guest-", number), Address: fmt.Sprint("192.0.2.", 100+number), number: number, kit: kit, folder: folder}
	if err := g.readKeys(); err != nil {
		return nil, err
	}
	if err := g.connect(ctx); err != nil {
		return nil, err
	}
	return g, run(ctx, "qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", kit.Path("disk"), g.disk())
}

func (g *Guest) readKeys() error {
	private, err := os.ReadFile(g.kit.Path("login_key"))
	if err != nil {
		return err
	}
	signer, err := ssh.ParsePrivateKey(private)
	if err != nil {
		return err
	}
	public, err := os.ReadFile(g.kit.Path("host_key.pub"))
	if err != nil {
		return err
	}
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey(public)
	if err != nil {
		return err
	}
	g.PrivateKey, g.HostKey = string(private), ssh.FingerprintSHA256(hostKey)
	g.login = &ssh.ClientConfig{User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: ssh.FixedHostKey(hostKey)}
	return nil
}

func (g *Guest) disk() string { return filepath.Join(g.folder, g.Name+".qcow2") }

// PowerOn starts the guest, and doesn't wait for its boot.
func (g *Guest) PowerOn() (err error) {
	kernelArgs := fmt.Sprintf("root=/dev/vda1 rw console=ttyS0 quiet %s net.ifnames=0 systemd.hostname=%s ip=%s::%s:24::eth0:none",
		withoutHardening, g.Name, g.Address, lab.BridgeAddress)
	qemu := exec.Command("qemu-system-x86_64", "-accel", "tcg", "-m", "1536", "-nodefaults", "-display", "none", "-serial", "file:/dev/stdout",
		"-kernel", g.kit.Path("kernel"), "-initrd", g.kit.Path("initrd"), "-append", kernelArgs,
		"-drive", "if=virtio,cache=unsafe,file="+g.disk(), "-device", "virtio-rng-pci",
		"-nic", fmt.Sprintf("tap,ifname=%s,script=no,downscript=no,model=virtio-net-pci,mac=52:54:00:00:00:%02d", g.Name, g.number))
	g.qemu, err = lab.StartProcess(qemu, filepath.Join(g.folder, g.Name+".log"))
	return err
}

// PowerOff cuts the power, with no shutdown.
func (g *Guest) PowerOff() { g.qemu.Kill() }

// Console is what the guest has printed since it was powered on.
func (g *Guest) Console() string { return g.qemu.Output() }

// Run runs a shell command as root, and returns its output. The input may be nil.
func (g *Guest) Run(ctx context.Context, command string, input io.Reader) (string, error) {
	address := net.JoinHostPort(g.Address, "22")
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	secured, channels, requests, err := ssh.NewClientConn(conn, address, g.login)
	if err != nil {
		return "", err
	}
	session, err := ssh.NewClient(secured, channels, requests).NewSession()
	if err != nil {
		return "", err
	}
	session.Stdin = input
	output, err := session.CombinedOutput(command)
	if err != nil {
		err = fmt.Errorf("%s on %s: %w: %s", command, g.Name, err, output)
	}
	return string(output), err
}
