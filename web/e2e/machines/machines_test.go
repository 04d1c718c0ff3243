//go:build linux && machines

package machines_test

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/image"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/lab/machines"
	"github.com/nodeyard/nodeyard/web/e2e/harness"
)

// kitVariable is set for the run inside the network namespace.
const kitVariable = "NODEYARD_MACHINES_KIT"

// The parts share two guests, and each leaves both as Ready and schedulable nodes.
func TestOnRealMachines(t *testing.T) {
	kit := machines.Kit(os.Getenv(kitVariable))
	if kit == "" {
		rerunInNewNetwork(t)
		return
	}
	labtest.Patience = 5 * time.Minute
	r := startRack(t, kit)
	for _, part := range []struct {
		name string
		test func(*testing.T, rack)
	}{
		{"BareGuestsBecomeReadyNodesWithAgents", testOnboarding},
		{"ADrainGivesSIGTERMAndTheGracePeriodAndLeavesNoContainer", testGracefulDrain},
		{"DiskFiguresAgreeWithTheKubelets", testDiskFigures},
		{"OneRequestPatchesAndRebootsEachGuestOnceThroughAKillAndLosesNoRequest", testPatchNight},
		{"APolicyRebootsOnlyTheGuestThatNeedsItAndLosesNoRequest", testPolicy},
		{"APatchThatBreaksACriticalDaemonSetStopsAtTheFirstGuest", testBadPatch},
		{"AGuestThatLosesPowerIsNeverDrainedAndComesBack", testPowerLoss},
		{"TheTimelineHasAnOOMKillTheRebootsAndThePowerLoss", testTimeline},
		{"DownAndUpWithTheKubeletRunningAndStopped", testDownAndUp},
		{"TheChartsPodRunsOnAVolumeWithAReadOnlyRoot", testChartWithVolume},
		{"TheChartsPodDrainsItsOwnNode", testChartDrainsItsOwnNode},
	} {
		if !t.Run(part.name, func(t *testing.T) { part.test(t, r.of(t)) }) {
			r.logGuests(t)
			return
		}
	}
}

// rerunInNewNetwork first fetches all that the test needs, since the new namespace has no route out.
func rerunInNewNetwork(t *testing.T) {
	labtest.Must(t, machines.Check(t.Context()))
	kit, err := machines.FindKit(t.Context(), os.Stdout)
	labtest.Must(t, err)
	labtest.Binaries(t)
	labtest.Must(t, exec.CommandContext(t.Context(), "go", "list", "-deps", harness.InProject(".")).Run())

	inside := exec.CommandContext(t.Context(), os.Args[0], os.Args[1:]...)
	inside.Env = append(os.Environ(), kitVariable+"="+string(kit), "NO_PROXY=*")
	inside.Stdout, inside.Stderr = os.Stdout, os.Stderr
	inside.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	labtest.Must(t, inside.Run())
}

// rack is two guests, a control plane for them, their package mirror, and a Nodeyard.
type rack struct {
	*labtest.Pool
	server        *harness.Server
	ana           harness.Client
	kit           machines.Kit
	policiesDir   string
	first, second *machines.Guest
	// badSignature makes the mirror of Kubernetes' packages one that apt rejects.
	badSignature *atomic.Bool
	hasNodeyard  *atomic.Bool
}

func startRack(t *testing.T, kit machines.Kit) rack {
	labtest.Must(t, machines.SetUpNetwork(t.Context()))
	r := rack{kit: kit, policiesDir: t.TempDir(), first: startGuest(t, kit, 1), second: startGuest(t, kit, 2), badSignature: &atomic.Bool{}, hasNodeyard: &atomic.Bool{}}
	r.serveMirror(t)
	r.Pool = labtest.NewPool(t, labtest.Own(t, lab.Options{Name: "machines", RealKubelets: true}))
	r.PublishAsKubeadmDoes()
	r.Make(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: actionNamespace}})
	actions := filepath.Dir(harness.WriteFile(t, "patch.yaml", patchAction))
	labtest.Must(t, os.WriteFile(filepath.Join(actions, "break.yaml"), []byte(breakAction), 0o600))
	r.server = harness.ServeAt(t, lab.BridgeAddress+":8080", "", r.Kubeconfig, "--disk-stats", "--onboard-cidrs="+machines.Range,
		"--kubernetes-apt-url=http://"+lab.BridgeAddress+"/kubernetes/{minor}", "--node-conditions",
		"--action-namespace="+actionNamespace, "--action-image="+nodeyardImage, "--actions-dir="+actions, "--policies-dir="+r.policiesDir)
	r.ana = r.server.As(harness.Admin)
	return r
}

func startGuest(t *testing.T, kit machines.Kit, number int) *machines.Guest {
	g, err := machines.NewGuest(t.Context(), kit, number, t.TempDir())
	labtest.Must(t, err)
	labtest.Must(t, g.PowerOn())
	t.Cleanup(g.PowerOff)
	return g
}

func (r rack) serveMirror(t *testing.T) {
	kubernetes := "/kubernetes/" + strings.Join(strings.Split(lab.DefaultVersion, ".")[:2], ".") + "/"
	files := http.FileServer(http.Dir(r.kit.Path("packages")))
	// A ServeMux would redirect apt's paths, which hold "/./".
	serve := func(w http.ResponseWriter, request *http.Request) {
		request.URL.Path = strings.Replace(request.URL.Path, kubernetes, "/kubernetes/", 1)
		if request.URL.Path != "/kubernetes/InRelease" || !r.badSignature.Load() {
			files.ServeHTTP(w, request)
			return
		}
		signed, _ := os.ReadFile(r.kit.Path("packages/kubernetes/InRelease"))
		_, _ = w.Write(bytes.Replace(signed, []byte("Date:"), []byte("Label: changed\nDate:"), 1))
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", lab.BridgeAddress+":80")
	labtest.Must(t, err)
	mirror := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(serve), ReadHeaderTimeout: time.Minute}}
	mirror.Start()
	t.Cleanup(mirror.Close)
}

// of gives one part of the test a namespace of its own.
func (r rack) of(t *testing.T) rack {
	r.Pool, r.ana.T = labtest.NewPool(t, r.Lab), t
	return r
}

func (r rack) guests() []*machines.Guest { return []*machines.Guest{r.first, r.second} }

// on runs a command on a guest, where it must succeed.
func (r rack) on(g *machines.Guest, command string) string {
	r.T.Helper()
	ctx, cancel := context.WithTimeout(r.T.Context(), labtest.Patience)
	defer cancel()
	output, err := g.Run(ctx, command, nil)
	labtest.Must(r.T, err)
	return output
}

// awaitOn runs a command on a guest until it succeeds.
func (r rack) awaitOn(g *machines.Guest, command string) {
	r.T.Helper()
	var err error
	labtest.Soon(func() bool {
		ctx, cancel := context.WithTimeout(r.T.Context(), time.Minute)
		defer cancel()
		_, err = g.Run(ctx, command, nil)
		return err == nil
	})
	labtest.Must(r.T, err)
}

func (r rack) logGuests(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, g := range r.guests() {
		journal, err := g.Run(ctx, "journalctl --no-pager --lines=60", nil)
		t.Logf("%s printed:\n%s\nIts journal ends with:\n%s%v", g.Name, g.Console(), journal, err)
	}
	t.Log(r.Kubectl("get", "nodes,events", "--all-namespaces"))
}

// importImage puts an image on both guests, which can reach no registry.
func (r rack) importImage(index v1.ImageIndex, name string) {
	r.T.Helper()
	var archive bytes.Buffer
	labtest.Must(r.T, image.WriteArchive(&archive, index, name))
	failures := make(chan error, len(r.guests()))
	for _, g := range r.guests() {
		go func() {
			_, err := g.Run(r.T.Context(), "ctr -n k8s.io images import - && sync", bytes.NewReader(archive.Bytes()))
			failures <- err
		}()
	}
	for range r.guests() {
		labtest.Must(r.T, <-failures)
	}
}

// busyboxImage is the one that containerd 1.6 wants for each pod's sandbox. The test's apps run in it too.
const busyboxImage = "registry.k8s.io/pause:3.6"

func (r rack) importBusybox() {
	program, err := os.ReadFile(r.kit.Path("busybox"))
	labtest.Must(r.T, err)
	busybox, err := image.FromFiles("amd64", v1.Config{Entrypoint: []string{"/busybox", "sleep", "86400"}}, image.File{Path: "busybox", Mode: 0o755, Content: program})
	labtest.Must(r.T, err)
	index, err := image.Index(busybox)
	labtest.Must(r.T, err)
	r.importImage(index, busyboxImage)
}

const nodeyardImage = "registry.example.com/nodeyard:1"

// importNodeyard does nothing if an earlier part has done it.
func (r rack) importNodeyard() {
	r.T.Helper()
	if !r.hasNodeyard.Swap(true) {
		index, err := image.Build(r.T.Context(), harness.InProject("."), "", "amd64")
		labtest.Must(r.T, err)
		r.importImage(index, nodeyardImage)
	}
}

// shellApp runs a script, and then idles. Its /marks is the guest's /var/marks.
func (r rack) shellApp(name, script string, graceSeconds int64) *lab.App {
	return lab.NewApp(r.Name, name, "10m", "16Mi").With(func(spec *corev1.PodSpec) {
		spec.TerminationGracePeriodSeconds, spec.AutomountServiceAccountToken = &graceSeconds, new(false)
		spec.Volumes = []corev1.Volume{{Name: "marks", VolumeSource: corev1.VolumeSource{
			HostPath: &corev1.HostPathVolumeSource{Path: "/var/marks", Type: new(corev1.HostPathDirectoryOrCreate)},
		}}}
		container := &spec.Containers[0]
		container.Image, container.VolumeMounts = busyboxImage, []corev1.VolumeMount{{Name: "marks", MountPath: "/marks"}}
		container.Command = []string{"/busybox", "sh", "-c", script + "; touch /marks/" + name + "; while :; do sleep 1; done"}
	})
}

// runOn starts apps as StatefulSets of one pod on a guest, from which they may move. It waits until their scripts have run.
func (r rack) runOn(g *machines.Guest, apps ...*lab.App) {
	r.T.Helper()
	for _, app := range apps {
		app.Template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
				{Weight: 100, Preference: lab.NodesWith(corev1.LabelHostname, g.Name).NodeSelectorTerms[0]},
			},
		}}
		r.Make(app.StatefulSet(1))
	}
	for _, app := range apps {
		r.AwaitStarted(app.Name, 1)
		r.awaitOn(g, "test -e /var/marks/"+app.Name)
	}
}

// awaitSchedulable waits until the guest's Node is Ready, and Kubernetes has taken its taints off.
func (r rack) awaitSchedulable(g *machines.Guest) {
	r.T.Helper()
	labtest.Eventually(r.T, g.Name+" takes pods", func() bool {
		known := r.ana.Get("/api/v1/nodes/"+g.Name).Status == http.StatusOK
		return known && r.ana.Node(g.Name).Ready && len(r.ReadNode(g.Name).Spec.Taints) == 0
	})
}

func (r rack) uncordon(g *machines.Guest) {
	r.T.Helper()
	r.ana.Post("/api/v1/nodes/"+g.Name+"/uncordon", "").Is(http.StatusOK)
	r.awaitSchedulable(g)
}
