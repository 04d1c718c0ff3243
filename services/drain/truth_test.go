package drain_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/drain"
	"github.com/nodeyard/nodeyard/services/lab"
	"github.com/nodeyard/nodeyard/services/lab/labtest"
	"github.com/nodeyard/nodeyard/services/nodes"
	"github.com/nodeyard/nodeyard/services/planning/rules"
)

func TestAPodsSuccessorOnAnotherNodeIsLeftAlone(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.guarded("db", 1)
	elsewhere := r.Node()
	d := r.start(rules.Options{WaitForReplacements: true})
	r.awaitPod(d, "db-0", drain.Blocked)
	witness := r.Witness()

	r.DeletePod("db-0")
	r.DeleteBudget("db")
	d = r.ends(d, drain.Succeeded)
	successor := r.Pod("db-0")
	if got := podOf(d, "db-0").Replacement; got.UID != successor.UID || got.Node != elsewhere || got.State != drain.Ready {
		t.Errorf("the replacement is %+v", got)
	}
	if removed := witness.Removed(); len(removed) != 1 || successor.DeletionTimestamp != nil {
		t.Errorf("%d pods were removed", len(removed))
	}
}

func TestAPodThatKeepsComingBackFailsTheDrain(t *testing.T) {
	t.Parallel()
	for name, comesBack := range map[string]func(node string) func(*corev1.PodSpec){
		"tolerates every taint": func(string) func(*corev1.PodSpec) { return lab.TolerateAll },
		"names the node":        lab.BoundTo,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, labtest.Full)
			r.Run(r.App("sticky").With(comesBack(r.node)).Deployment(1))
			r.ends(r.start(rules.Options{}), drain.Failed, "Deployment/sticky keeps coming back", r.Name+"/sticky-")
			if asked := r.asked("sticky"); asked != 3 {
				t.Errorf("it was evicted %d times, want 3", asked)
			}
		})
	}
}

func TestAnUncordonStopsTheDrain(t *testing.T) {
	t.Parallel()
	for name, commands := range map[string][]string{"for good": {"uncordon"}, "for a moment that nobody saw": {"uncordon", "cordon"}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, labtest.Full)
			r.guarded("db", 1)
			d := r.start(stranding)
			r.awaitPod(d, "db-0", drain.Blocked)

			if len(commands) > 1 {
				r.stopActing()
			}
			for _, command := range commands {
				r.Kubectl(command, r.node)
			}
			if len(commands) > 1 {
				r.DeleteBudget("db")
				r.act()
			}
			r.ends(d, drain.Failed, "uncordoned", r.Name+"/db-0")
			if r.Pod("db-0").DeletionTimestamp != nil || r.ReadNode(r.node).Spec.Unschedulable != (len(commands) > 1) {
				t.Error("the drain went on, or cordoned again")
			}
		})
	}
}

func TestAnotherNodeOfTheSameNameIsNotDrained(t *testing.T) {
	r := newRig(t, labtest.Bare)
	r.Run(labtest.Managed(r.App("slow").Annotated(lab.StopAfter, "1h"), r.node))
	d := r.start(rules.Options{})
	r.awaitPod(d, "slow", drain.Terminating)

	r.stopActing()
	old := r.ReadNode(r.node)
	labtest.Must(t, r.RemoveNode(t.Context(), r.node))
	r.DeletePod("slow")
	twin := lab.Machine{Name: r.node}.Node()
	twin.Spec, twin.Annotations = old.Spec, old.Annotations
	labtest.Must(t, r.AddNode(t.Context(), twin))
	r.act()
	r.ends(d, drain.Failed, "registered again as a new node")
}

func TestADeletedNodeIsNoSuccess(t *testing.T) {
	r := newRig(t, labtest.Bare)
	r.Run(labtest.Managed(r.App("slow").Annotated(lab.StopAfter, "1h"), r.node))
	d := r.start(rules.Options{})
	r.awaitPod(d, "slow", drain.Terminating)
	labtest.Must(t, r.RemoveNode(t.Context(), r.node))
	r.ends(d, drain.Failed, "was deleted during the drain")
}

// muffled swallows a watch's events, so that the model lags without knowing it.
type muffled struct {
	http.ResponseWriter
	deaf *atomic.Bool
}

func (m muffled) Write(data []byte) (int, error) {
	if m.deaf.Load() {
		return len(data), nil
	}
	return m.ResponseWriter.Write(data)
}

func (m muffled) Unwrap() http.ResponseWriter { return m.ResponseWriter }

func TestSuccessRestsOnAFreshReadAndNotOnTheModel(t *testing.T) {
	r := newRig(t, labtest.Bare)
	var deaf atomic.Bool
	r.credentials = labtest.Through(t, r.Config, func(w http.ResponseWriter, request *http.Request, server http.Handler) {
		if strings.HasSuffix(request.URL.Path, "/pods") && request.URL.Query().Has("watch") {
			w = muffled{w, &deaf}
		}
		server.ServeHTTP(w, request)
	})
	// The pod slips in between the check for consent and the cordon, and the model never hears of it.
	r.intercept = func(_ http.ResponseWriter, request *http.Request) bool {
		if request.Method == http.MethodPatch && !deaf.Swap(true) {
			if err := r.Create(t.Context(), r.App("unseen").With(lab.BoundTo(r.node)).Pod()); err != nil {
				t.Error(err)
			}
		}
		return false
	}
	r.ends(r.start(rules.Options{}), drain.Failed, r.Name+"/unseen")
}

func TestADeadKubeletConfirmsNothingUntilTheNodeIsOutOfService(t *testing.T) {
	r := newRig(t, labtest.Full)
	r.Run(r.App("db").StatefulSet(1))
	r.Node()
	mark := func(typed string) error {
		r.service()
		return r.nodes.MarkOutOfService(t.Context(), ana, r.node, nodes.OutOfServiceRequest{Confirm: typed})
	}
	if err := mark(r.node); !fault.Is(err, fault.Conflict) || !hasAll(err.Error(), "renewed its lease") {
		t.Fatalf("a live node gave %v", err)
	}

	labtest.Must(t, r.PowerOff(t.Context(), r.node, time.Now().Add(-5*time.Minute)))
	d := r.start(rules.Options{})
	r.awaitPod(d, "db-0", drain.Terminating, "evicted, not confirmed stopped")
	if err := mark("yes"); !fault.Is(err, fault.NeedsConsent) || *r.Pod("db-0").DeletionGracePeriodSeconds == 0 {
		t.Fatalf("without the typed name: %v", err)
	}
	labtest.Must(t, mark(r.node))
	r.awaitPod(r.ends(d, drain.Succeeded), "db-0", drain.Gone, "out of service")

	labtest.Must(t, r.nodes.ReturnToService(t.Context(), ana, r.node, ""))
	if machine := cluster.NewNodeState(r.ReadNode(r.node)); machine.OutOfService() || len(machine.Spec.Taints) == 0 {
		t.Errorf("only that taint should be gone: %v", machine.Spec.Taints)
	}
}

func TestAForcedRemovalSaysThatNothingConfirmedIt(t *testing.T) {
	r := newRig(t, labtest.Bare)
	r.Run(labtest.Managed(r.App("db"), r.node))
	labtest.Must(t, r.PowerOff(t.Context(), r.node, time.Now().Add(-5*time.Minute)))
	first := r.start(rules.Options{})
	r.awaitPod(first, "db", drain.Terminating, "not confirmed stopped")
	r.cancel(first)
	forcing := rules.Options{GracePeriodSeconds: seconds(0)}
	r.refused(forcing, fault.NeedsConsent, "forceOutFor")
	forcing.ForceOutFor = []types.UID{r.Pod("db").UID}
	r.ends(r.start(forcing), drain.Succeeded, "did not confirm")
}

func TestAFinalizerIsNamedAndNeverStripped(t *testing.T) {
	r := newRig(t, labtest.Bare)
	pod := labtest.Managed(r.App("held"), r.node)
	pod.Finalizers = []string{"example.com/backup"}
	r.Run(pod)

	d := r.start(rules.Options{})
	r.awaitPod(d, "held", drain.Terminating, "overdue", "example.com/backup")
	if len(r.Pod("held").Finalizers) != 1 {
		t.Fatal("the finalizer was removed")
	}
	r.PatchPod("held", `{"metadata":{"finalizers":null}}`)
	r.ends(d, drain.Succeeded)
}

func TestAttachedVolumesAreShownApartWithABoundedWait(t *testing.T) {
	t.Parallel()
	for name, wait := range map[string]time.Duration{"detaches": time.Hour, "stays": time.Second} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, labtest.Bare)
			r.config.VolumeWait = wait
			disk := lab.NewDisk(r.Name, "data", "pool", r.Name)
			attachment := disk.AttachedTo(r.node)
			r.Run(disk.Volume, disk.Claim, attachment, labtest.Managed(r.App("db").With(lab.Claiming("data")), r.node))

			d := r.start(rules.Options{})
			if name == "stays" {
				r.ends(d, drain.Succeeded, "Still attached: "+disk.Volume.Name)
				return
			}
			r.await(d, "it waits for the volume", func(d *drain.Drain) bool { return len(d.Volumes) == 1 && hasAll(d.Message.String(), "detach") })
			labtest.Must(t, r.Client.StorageV1().VolumeAttachments().Delete(t.Context(), attachment.Name, metav1.DeleteOptions{}))
			if d = r.ends(d, drain.Succeeded); len(d.Volumes) > 0 {
				t.Errorf("still lists %v", d.Volumes)
			}
		})
	}
}
