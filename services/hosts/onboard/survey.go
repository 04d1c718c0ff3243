package onboard

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
)

const marker = "/var/lib/nodeyard/installed"

// surveyScript changes nothing.
const surveyScript = `echo "os=$(uname -s)"
echo "machine=$(uname -m)"
echo "system=$(sed -n 's/^PRETTY_NAME=//p' /etc/os-release 2>/dev/null | tr -d '"')"
echo "cpus=$(getconf _NPROCESSORS_ONLN 2>/dev/null || nproc)"
sed -n -e 's/^MemTotal: *\([0-9]*\).*/memory=\1/p' -e 's/^SwapTotal: *\([0-9]*\).*/swap=\1/p' /proc/meminfo 2>/dev/null || true
if [ -d /run/systemd/system ]; then echo program=systemd; fi
for name in containerd docker kubelet kubeadm nodeyard; do
  if command -v "$name" >/dev/null; then echo "program=$name"; fi
done
sed -n 's/^ *server: */kubelet=/p' /etc/kubernetes/kubelet.conf 2>/dev/null || true
cat ` + marker + ` 2>/dev/null || true
echo "time=$(date +%s)"
`

const markScript = `mkdir -p "$(dirname ` + marker + `)"
printf 'cluster=%s\nrole=%s\n' "$NODEYARD_CLUSTER_ID" "$NODEYARD_RECIPE" >>` + marker + "\n"

// Survey is what was found on a host before anything was changed. CPU is in millicores; memory and swap are in bytes.
type Survey struct {
	OS           string `json:"os"`
	System       string `json:"system"`
	Architecture string `json:"architecture"`
	CPU          int64  `json:"cpu"`
	Memory       int64  `json:"memory"`
	Swap         int64  `json:"swap"`
	// ClockSkewSeconds is how far the host's clock is ahead of the server's.
	ClockSkewSeconds int64    `json:"clockSkewSeconds"`
	Programs         []string `json:"programs"`
	// Roles are the recipes that have been installed, for Cluster.
	Roles   []string `json:"roles"`
	Cluster string   `json:"cluster"`
	// KubeletServer is the API server that kubeadm has joined it to, or empty.
	KubeletServer string `json:"kubeletServer"`
}

var goArchitectures = strings.NewReplacer("x86_64", "amd64", "aarch64", "arm64", "armv7l", "arm", "i686", "386")

func (sh *shell) survey(ctx context.Context, address string) (Survey, error) {
	output := &transcript{}
	if err := sh.run(ctx, script{text: surveyScript}, output); err != nil {
		if _, exited := exitStatus(err); exited {
			return Survey{}, fault.New(fault.Conflict, "survey-failed", "The host can't run Nodeyard's scripts, which need sh and base64: %v.", err)
		}
		return Survey{}, lostConnection(address, err)
	}
	s := Survey{Programs: []string{}, Roles: []string{}}
	for line := range strings.Lines(output.text(true)) {
		key, value, _ := strings.Cut(phrase.Clip(strings.TrimSpace(line), 200), "=")
		number, _ := strconv.ParseInt(value, 10, 48) // What isn't reported is 0.
		switch key {
		case "os":
			s.OS = strings.ToLower(value)
		case "machine":
			s.Architecture = goArchitectures.Replace(value)
		case "system":
			s.System = value
		case "cpus":
			s.CPU = number * 1000
		case "memory":
			s.Memory = number << 10
		case "swap":
			s.Swap = number << 10
		case "time":
			s.ClockSkewSeconds = number - time.Now().Unix()
		case "program":
			s.Programs = append(s.Programs, value)
		case "kubelet":
			s.KubeletServer = value
		case "role":
			s.Roles = append(s.Roles, value)
		case "cluster":
			s.Cluster = value
		}
	}
	return s, nil
}
