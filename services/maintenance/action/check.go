package action

import (
	"context"
	"crypto/rand"
	_ "embed"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/base/background"
	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
)

const (
	// MaxChecksAtOnce bounds the pods of checks in a cluster.
	MaxChecksAtOnce = 10
	// CheckTimeout is for the image, the script and the reading of its output.
	CheckTimeout   = 3 * time.Minute
	readCheckEvery = 500 * time.Millisecond
	maxCauseLength = 300
	checkLabel     = "check"
)

//go:embed reboot-needed.sh
var rebootNeeded string

// Verdict is what a check says of a node.
type Verdict string

// The verdicts. The first two are the words that a check prints.
const (
	Due     Verdict = "due"
	NotDue  Verdict = "not-due"
	Unknown Verdict = "unknown"
)

// Result is one run of a check. It is zero before the first.
type Result struct {
	Verdict Verdict `json:"verdict"`
	// Cause says why the verdict is unknown. It can quote the script's output.
	Cause string `json:"cause,omitempty"`
	// At is when it was asked for, and BootID the node's then.
	At     time.Time `json:"at"`
	BootID string    `json:"bootID,omitempty"`
}

// judgeCheck takes an answer only from the last line, and only if no other line contradicts it.
func judgeCheck(pod Status) (Verdict, string) {
	lines := strings.Split(strings.TrimSpace(pod.Output), "\n")
	last := strings.TrimSpace(lines[len(lines)-1])
	says := func(verdict Verdict) bool {
		return slices.ContainsFunc(lines, func(line string) bool { return Verdict(strings.TrimSpace(line)) == verdict })
	}
	switch answer := Verdict(last); {
	case pod.Phase != corev1.PodSucceeded:
		return Unknown, strings.TrimSpace(pod.Cause + " " + last)
	case says(Due) && says(NotDue):
		return Unknown, "It printed both due and not-due."
	case answer == Due || answer == NotDue:
		return answer, ""
	}
	return Unknown, `It must print due or not-due, and its last line is "` + last + `".`
}

// checkPod has no class of priority and no requests, so a kubelet evicts nothing for it.
func checkPod(script string, node *corev1.Node, config Config) *corev1.Pod {
	pod := hostPod(config, node.Name, CheckTimeout, "sh", "-e", "-c", script)
	pod.Name, pod.Labels = "nodeyard-check-"+strings.ToLower(rand.Text()[:12]), labels.Set{cluster.ActionLabel: checkLabel}
	// The cluster autoscaler would keep a node for a pod without a controller. Karpenter doesn't count one that the Node owns.
	pod.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}}
	pod.Spec.TerminationGracePeriodSeconds = new(int64(1))
	return pod
}

// RunCheck runs an action's check on a node, once fewer than MaxChecksAtOnce run. It then asks mayStart.
// An error is that function's or the context's. Whatever else goes wrong is an unknown verdict.
func (r *Runner) RunCheck(ctx context.Context, a Action, node *corev1.Node, mayStart func() error) (verdict Verdict, cause string, err error) {
	if err := r.checks.Acquire(ctx, 1); err != nil {
		return "", "", err
	}
	defer r.checks.Release(1)
	if err := mayStart(); err != nil {
		return "", "", err
	}
	limited, cancel := context.WithTimeout(ctx, CheckTimeout)
	defer cancel()
	pod, err := r.pods.Create(limited, checkPod(a.Check, node, r.Config), metav1.CreateOptions{})
	if err != nil {
		return Unknown, phrase.Clip(fault.From(r.explain(err, "create", "pods")).Message, maxCauseLength), ctx.Err()
	}
	verdict, cause = r.awaitVerdict(limited, pod.Name)
	_ = r.Delete(context.WithoutCancel(ctx), Pod{Name: pod.Name, UID: pod.UID}) // A pod that stays is cleaned up later.
	return verdict, phrase.Clip(cause, maxCauseLength), ctx.Err()
}

func (r *Runner) awaitVerdict(ctx context.Context, name string) (Verdict, string) {
	var obstacle string
	for background.Sleep(ctx, readCheckEvery) {
		status, err := r.readCheck(ctx, name)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			obstacle = phrase.Sentence(err.Error())
		case status.Phase == "":
			return Unknown, "Its pod was deleted."
		case hasEnded(status.Phase):
			return judgeCheck(status)
		default:
			obstacle = status.Cause
		}
	}
	return Unknown, strings.TrimSpace("It gave no answer within " + CheckTimeout.String() + ". " + obstacle)
}

// readCheck fails if the output of a check that has succeeded can't be read.
func (r *Runner) readCheck(ctx context.Context, name string) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	pod, err := r.pods.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Status{}, nil
	}
	if err != nil {
		return Status{}, r.explain(err, "get", "pods")
	}
	status := statusOf(pod)
	if !hasEnded(status.Phase) {
		return status, nil
	}
	log, err := r.readLog(ctx, name)
	status.Output = lastOutput(log)
	if status.Phase == corev1.PodFailed {
		return status, nil
	}
	return status, err
}
