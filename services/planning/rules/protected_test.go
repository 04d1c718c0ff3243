package rules

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
)

func TestWhatIsDoneWithAProtectedPod(t *testing.T) {
	job := func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyOnFailure }
	annotated := func(key, value string) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.Annotations = map[string]string{key: value}
			pod.Status.StartTime = new(metav1.NewTime(noon.Add(-20 * time.Minute)))
		}
	}
	// The actions are for evict, the default, refuse, and for refuse with the pod named in evictProtected.
	for name, c := range map[string]struct {
		edits []func(*corev1.Pod)
		want  string
	}{
		"an ordinary pod":            {nil, "evict evict evict evict"},
		"it runs to an end":          {[]func(*corev1.Pod){job}, "evict wait needsConsent evict"},
		"that, with emptyDir data":   {[]func(*corev1.Pod){job, withEmptyDir}, "needsConsent wait needsConsent evict"},
		"it has finished":            {[]func(*corev1.Pod){job, inPhase(corev1.PodSucceeded)}, "evict evict evict evict"},
		"it is terminating":          {[]func(*corev1.Pod){job, clustertest.BeingDeleted}, "evict evict evict evict"},
		"do-not-disrupt":             {[]func(*corev1.Pod){annotated(cluster.KarpenterDoNotDisrupt, "true")}, "evict needsConsent needsConsent evict"},
		"not safe to evict":          {[]func(*corev1.Pod){annotated(cluster.AutoscalerSafeToEvict, "false")}, "evict needsConsent needsConsent evict"},
		"a duration that lasts":      {[]func(*corev1.Pod){annotated(cluster.KarpenterDoNotDisrupt, "30m")}, "evict wait needsConsent evict"},
		"a duration that has passed": {[]func(*corev1.Pod){annotated(cluster.KarpenterDoNotDisrupt, "20m")}, "evict evict evict evict"},
		"do-not-disrupt is false":    {[]func(*corev1.Pod){annotated(cluster.KarpenterDoNotDisrupt, "false")}, "evict evict evict evict"},
	} {
		f := newFixture()
		pod := f.bare(append(c.edits, ownedBy("batch/v1", "Job"))...)
		var actions []string
		for _, options := range []Options{{ProtectedPods: EvictProtected}, {}, {ProtectedPods: RefuseProtected}, {ProtectedPods: RefuseProtected, EvictProtected: []types.UID{pod.UID}}} {
			policy := policyOf(t, options)
			policy.Now = noon
			actions = append(actions, string(policy.Decide(f.Model, pod).Action))
		}
		if got := strings.Join(actions, " "); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestEvictingOnePodAsksAboutItsAnnotationButNotAboutItsRun(t *testing.T) {
	annotated := func(pod *corev1.Pod) { pod.Annotations = map[string]string{cluster.KarpenterDoNotDisrupt: "true"} }
	runsToEnd := func(pod *corev1.Pod) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever }
	for name, c := range map[string]struct {
		edit  func(*corev1.Pod)
		named bool
		want  Action
	}{
		"annotated":           {annotated, false, NeedsConsent},
		"annotated and named": {annotated, true, Evict},
		"it runs to an end":   {runsToEnd, false, Evict},
	} {
		f := newFixture()
		pod := f.bare(c.edit, ownedBy("batch/v1", "Job"))
		var options Options
		if c.named {
			options.EvictProtected = []types.UID{pod.UID}
		}
		if got := policyOf(t, options).ForOnePod(pod.UID).Decide(f.Model, pod).Action; got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestADownAsksForTheEmptyDirDataOfADaemonSetsPod(t *testing.T) {
	f := newFixture()
	pod := f.bare(withEmptyDir, ownedBy("apps.kruise.io/v1alpha1", "DaemonSet"))
	for _, c := range []struct {
		options Options
		want    Action
	}{
		{Options{}, Skip},
		{Options{DeletesNode: true}, NeedsConsent},
		{Options{DeletesNode: true, DeleteEmptyDirData: true}, Skip},
	} {
		if got := policyOf(t, c.options).Decide(f.Model, pod).Action; got != c.want {
			t.Errorf("%+v: got %s, want %s", c.options, got, c.want)
		}
	}
}

func TestConsentForNarrowsForceAndDeleteEmptyDirData(t *testing.T) {
	f := newFixture()
	pod := f.bare(withEmptyDir)
	for name, c := range map[string]struct {
		consentFor []types.UID
		missing    int
	}{"unset": {nil, 0}, "empty": {[]types.UID{}, 2}, "another pod": {[]types.UID{"other"}, 2}, "this pod": {[]types.UID{pod.UID}, 0}} {
		// The options are stored, so an empty list must not come back as none.
		var stored Options
		encoded, err := json.Marshal(Options{Force: true, DeleteEmptyDirData: true, ConsentFor: c.consentFor})
		if err := errors.Join(err, json.Unmarshal(encoded, &stored)); err != nil {
			t.Fatal(err)
		}
		if missing := policyOf(t, stored).Decide(f.Model, pod).Missing(); len(missing) != c.missing {
			t.Errorf("%s: %v are missing", name, missing)
		}
	}
}
