package maintenance

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/maintenance/alerts"
	"github.com/nodeyard/nodeyard/services/nodes/disruption"
)

// effect is what a night's patch does to each machine that gets it.
type effect string

const (
	harmless      effect = "harmless"
	losesGPUs     effect = "loses the GPUs"
	breaksNetwork effect = "breaks the node-critical DaemonSet"
	breaksLogs    effect = "breaks another DaemonSet"
	fillsDisk     effect = "fills the disk"
	breaksEtcd    effect = "breaks etcd"
	keepsKernel   effect = "keeps the old kernel"
	failsMidway   effect = "fails midway"
	neverReturns  effect = "keeps the machine down"
	killsMachine  effect = "has the Node deleted"
	breaksService effect = "raises an alert"
)

var badEffects = []effect{losesGPUs, breaksNetwork, breaksLogs, fillsDisk, breaksEtcd, keepsKernel, failsMidway, neverReturns, killsMachine, breaksService}

const (
	oldKernel, newKernel = "6.1", "6.2"
	// The one alerting rule fires after alertFor. A Prometheus that has just started sees nothing for firstScrape.
	alertFor    = 10 * time.Minute
	firstScrape = time.Minute
)

// host is the truth about one machine.
type host struct {
	name, kernel  string
	member        bool
	boots         int
	bootedAt      time.Time
	down, deleted bool
	// got is what the patch has done to it, or empty.
	got effect
	// etcdDown is a failure that no patch has caused.
	etcdDown      bool
	held, tainted bool
}

func (h *host) hasEtcd() bool { return !h.down && !h.deleted && !h.etcdDown && h.got != breaksEtcd }

func (h *host) fitForPods() bool { return !h.down && h.got != losesGPUs && h.got != breaksNetwork }

type timer struct {
	at   time.Time
	fire func()
}

// nightWorld is a cluster and its Prometheus. It keeps the truth, and shows Nodeyard what Kubernetes would.
type nightWorld struct {
	*rand.Rand
	model  *clustertest.Cluster
	now    time.Time
	timers []timer
	hosts  []*host
	effect effect
	// replacedWith is the kernel of the machine that joins for a deleted one. It is empty if none does.
	replacedWith string
	// hidesEtcd takes from the guard what it knows of static pods.
	hidesEtcd bool

	pods int
	// soloDownSince is set while the workload solo has no Ready replica. soloDownFor is the sum of the earlier spells.
	soloDownSince time.Time
	soloDownFor   time.Duration

	// troubleSince is set while the alerting rule's condition holds.
	troubleSince time.Time
	// prometheusSince is zero while Prometheus is down. It runs beside solo, and keeps no data.
	prometheusSince time.Time

	// These count the faults that are under way.
	apiDown, nodeWritesFail, storeFails int
}

func newNightWorld(seed uint64) *nightWorld {
	w := &nightWorld{Rand: rand.New(rand.NewPCG(seed, 1)), model: clustertest.New(), now: time.Date(2026, 1, 2, 22, 0, 0, 0, time.UTC)}
	w.prometheusSince = w.now.Add(-24 * time.Hour)
	for i := range 8 {
		w.join(fmt.Sprint("n", i), i < 3, oldKernel)
	}
	for app, replicas := range map[string]int32{"solo": 1, "web": 3} {
		w.model.SetReplicas(app, replicas)
	}
	for _, app := range []string{"solo", "web", "web", "web"} {
		w.startPod(app)
	}
	return w
}

func (w *nightWorld) chance(percent int) bool { return w.IntN(100) < percent }

func (w *nightWorld) upTo(d time.Duration) time.Duration {
	return time.Second * time.Duration(1+w.Int64N(int64(d.Seconds())))
}

func (w *nightWorld) after(d time.Duration, fire func()) {
	w.timers = append(w.timers, timer{w.now.Add(d), fire})
}

// pass fires each timer at its own time.
func (w *nightWorld) pass(d time.Duration) {
	until := w.now.Add(d)
	for len(w.timers) > 0 {
		slices.SortStableFunc(w.timers, func(a, b timer) int { return a.at.Compare(b.at) })
		next := w.timers[0]
		if next.at.After(until) {
			break
		}
		w.now, w.timers = next.at, w.timers[1:]
		next.fire()
	}
	w.now = until
}

func (w *nightWorld) host(name string) *host {
	return w.hosts[slices.IndexFunc(w.hosts, func(h *host) bool { return h.name == name })]
}

func (w *nightWorld) join(name string, member bool, kernel string) {
	h := &host{name: name, member: member, kernel: kernel, bootedAt: w.now}
	w.hosts = append(w.hosts, h)
	w.showNode(h)
	w.showOwnPods(h)
}

func (w *nightWorld) showNode(h *host) {
	if h.deleted {
		return
	}
	edits := []func(*corev1.Node){clustertest.Readiness(corev1.ConditionTrue), withGPUs(4), clustertest.Holds(), clustertest.Taints()}
	add := func(applies bool, edit func(*corev1.Node)) {
		if applies {
			edits = append(edits, edit)
		}
	}
	add(h.member, clustertest.ControlPlane)
	add(h.down, notReady)
	add(h.got == losesGPUs, withGPUs(0))
	add(h.got == fillsDisk, withDiskPressure)
	add(h.held, clustertest.Holds(cluster.Hold{Kind: cluster.ByMaintenance, Holder: cluster.Holder{Kind: cluster.ByMaintenance, ID: "own"}}))
	add(h.tainted, clustertest.Taints(disruption.MaintenanceTaint("own")))
	add(true, func(node *corev1.Node) {
		node.Status.NodeInfo.KernelVersion, node.Status.NodeInfo.BootID = h.kernel, fmt.Sprint(h.boots)
	})
	w.model.SetNode(h.name, edits...)
}

func (w *nightWorld) showOwnPods(h *host) {
	if h.deleted {
		return
	}
	readyIf := func(works bool) func(*corev1.Pod) {
		if works {
			return clustertest.ReadySince(h.bootedAt)
		}
		return clustertest.Unready
	}
	w.model.RunDaemon("net", h.name, clustertest.NodeCritical, readyIf(h.got != breaksNetwork))
	w.model.RunDaemon("logs", h.name, readyIf(h.got != breaksLogs))
	if h.member {
		w.model.RunStatic("etcd", h.name, readyIf(h.got != breaksEtcd && (!h.etcdDown || w.hidesEtcd)))
	}
}

// startPod places a Ready pod, or tries again later.
func (w *nightWorld) startPod(app string) {
	fit := slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool { return h.held || h.deleted || !h.fitForPods() })
	if len(fit) == 0 {
		w.after(time.Minute, func() { w.startPod(app) })
		return
	}
	w.pods++
	w.model.SetPod(fmt.Sprint(app, "-", w.pods), clustertest.On(fit[w.IntN(len(fit))].name), clustertest.ReadySince(w.now))
	if app == "solo" && !w.soloDownSince.IsZero() {
		w.soloDownFor += w.now.Sub(w.soloDownSince)
		w.soloDownSince, w.prometheusSince = time.Time{}, w.now
	}
}

// evict removes the pods that a drain would, and has them made again. It reports whether solo's was among them.
func (w *nightWorld) evict(h *host) (solo bool) {
	for _, pod := range w.model.PodsOn(h.name) {
		if app := pod.Labels.Get("app"); app == "solo" || app == "web" {
			w.model.DeletePod(pod.Name)
			w.after(10*time.Second+w.upTo(2*time.Minute), func() { w.startPod(app) })
			solo = solo || app == "solo"
		}
	}
	if solo {
		w.soloDownSince, w.prometheusSince = w.now, time.Time{}
	}
	return solo
}

func (w *nightWorld) remove(h *host) {
	if h.deleted {
		return
	}
	w.evict(h)
	for _, pod := range w.model.PodsOn(h.name) {
		w.model.DeletePod(pod.Name)
	}
	h.deleted = true
	w.model.DeleteNode(h.name)
	if w.replacedWith != "" {
		w.after(w.upTo(8*time.Minute), func() { w.join(h.name+"r", h.member, w.replacedWith) })
	}
}

// reboot brings the patch into effect. The machine may return before it was seen down, and its pods report a moment after it.
func (w *nightWorld) reboot(h *host, then func()) {
	h.down = true
	if w.chance(70) {
		w.showNode(h)
	}
	w.after(w.upTo(3*time.Minute), func() {
		h.got = w.effect
		switch w.effect {
		case neverReturns:
			w.showNode(h)
			return
		case killsMachine:
			w.remove(h)
			return
		case breaksService:
			w.troubleSince = w.now
		default:
		}
		if w.effect != keepsKernel {
			h.kernel = newKernel
		}
		h.down, h.boots, h.bootedAt = false, h.boots+1, w.now
		w.showNode(h)
		w.after(w.upTo(9*time.Second), func() { w.showOwnPods(h) })
		then()
	})
}

func (w *nightWorld) survey() (survey alerts.Survey, err error) {
	if w.prometheusSince.IsZero() {
		return survey, errors.New("connection refused")
	}
	survey.WarmIn = max(w.prometheusSince.Add(firstScrape+alertFor).Sub(w.now), 0)
	survey.WarmingUp = survey.WarmIn > 0
	if seenFor := w.now.Sub(later(w.troubleSince, w.prometheusSince.Add(firstScrape))); !w.troubleSince.IsZero() && seenFor >= 0 {
		alert := alerts.Alert{Name: "ErrorRate", State: alerts.Pending, Age: seenFor}
		if seenFor >= alertFor {
			alert.State = alerts.Firing
		}
		survey.Alerts = []alerts.Alert{alert}
	}
	return survey, nil
}

// disturb starts one fault that no patch has caused. One in eight never ends.
func (w *nightWorld) disturb() {
	lasts := w.upTo(20 * time.Minute)
	if w.IntN(8) == 0 {
		lasts = 1000 * time.Hour
	}
	count := func(faults *int) {
		*faults++
		w.after(lasts, func() { *faults-- })
	}
	h := w.hosts[w.IntN(len(w.hosts))]
	switch w.IntN(8) {
	case 0:
		count(&w.apiDown)
	case 1:
		count(&w.nodeWritesFail)
	case 2:
		// No message can be stored while the store fails, so that ends.
		lasts = w.upTo(5 * time.Minute)
		count(&w.storeFails)
	case 3:
		w.prometheusSince = time.Time{}
		w.after(lasts, func() { w.prometheusSince = w.now })
	case 4:
		if w.troubleSince.IsZero() && w.effect != breaksService {
			w.troubleSince = w.now
			w.after(lasts, func() { w.troubleSince = time.Time{} })
		}
	case 5:
		h.etcdDown = true
		w.showOwnPods(h)
		w.after(lasts, func() { h.etcdDown = false; w.showOwnPods(h) })
	case 6:
		if !h.held && h.got == "" && !h.down {
			h.down = true
			w.showNode(h)
			w.after(lasts, func() { h.down = false; w.showNode(h) })
		}
	default:
		if !h.held && h.got == "" {
			w.remove(h)
		}
	}
}
