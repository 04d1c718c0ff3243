package rules

import (
	"encoding/json"
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nodeyard/nodeyard/services/cluster"
)

var everyOptionSet = Options{
	Force: true, DeleteEmptyDirData: true, GracePeriodSeconds: new(int64(0)), TimeoutSeconds: new(int64(90)), PodSelector: "app=web",
	DisableEviction: true, IgnoreDaemonSets: new(false), MaxParallel: 2, WaitForReplacements: true, ReplaceFirst: true,
	ProtectedPods: RefuseProtected, EvictProtected: []types.UID{"a"}, ConsentFor: []types.UID{"a", "b"}, ForceFor: []types.UID{"b"},
	ForceOutFor: []types.UID{"a"}, PodNamespaces: []string{"shop", "data"}, WaitForNewNodes: true, KeepNode: new(false),
	AllowUnreplaced: true, UnreplacedFor: []types.UID{"a"},
}

func jsonFields(t *testing.T, options Options) map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	encoded, err := json.Marshal(options)
	if err := errors.Join(err, json.Unmarshal(encoded, &fields)); err != nil {
		t.Fatal(err)
	}
	return fields
}

func TestEachJSONFieldHasTheOptionOfItsName(t *testing.T) {
	unset, set := jsonFields(t, Options{}), jsonFields(t, everyOptionSet)
	if len(AllOptions) != len(set) {
		t.Errorf("%d options are declared for %d fields", len(AllOptions), len(set))
	}
	for _, option := range AllOptions {
		if text := option.Get(Options{}); text != "" {
			t.Errorf("the default of %s reads %q", option.Name, text)
		}
		var options Options
		if err := option.Set(&options, option.Get(everyOptionSet)); err != nil {
			t.Fatal(err)
		}
		want := maps.Clone(unset)
		want[option.Name] = set[option.Name]
		if got := jsonFields(t, options); !cmp.Equal(got, want) || cmp.Equal(got, unset) {
			t.Errorf("setting %s gave %s, want %s", option.Name, got, want)
		}
	}
}

func TestOptionsAsText(t *testing.T) {
	const all = `force, deleteEmptyDirData, allowUnreplaced, disableEviction, ignoreDaemonSets=false, waitForReplacements, waitForNewNodes, replaceFirst, ` +
		`protectedPods=refuse, keepNode=false, podSelector="app=web", podNamespaces=2 namespaces, maxParallel=2, gracePeriodSeconds=0, timeoutSeconds=90, ` +
		`consentFor=2 pods, forceFor=1 pod, unreplacedFor=1 pod, forceOutFor=1 pod, evictProtected=1 pod`
	for want, options := range map[string]Options{"": {IgnoreDaemonSets: new(true), ProtectedPods: WaitProtected}, all: everyOptionSet} {
		if got := options.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCheckRefusesBadOptions(t *testing.T) {
	for want, options := range map[string]Options{
		"podSelector":                                      {PodSelector: "app in web"},
		"gracePeriodSeconds must be at most":               {GracePeriodSeconds: new(int64(maxSeconds + 1))},
		"timeoutSeconds must be from 0":                    {TimeoutSeconds: new(int64(-1))},
		"to 2592000 (30 days)":                             {TimeoutSeconds: new(int64(maxSeconds + 1))},
		"protectedPods must be one of evict, wait, refuse": {ProtectedPods: "skip"},
		"each take at most 10000 UIDs":                     {ConsentFor: make([]types.UID, MaxPods+1)},
		"no wildcard":                                      {ForceOutFor: []types.UID{AnyPod}},
		"maxParallel must be 0":                            {MaxParallel: -1},
	} {
		if _, err := options.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", options, err, want)
		}
	}
}

func TestGraceAndTimeout(t *testing.T) {
	pod := newFixture().bare(func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(120)) })
	for name, c := range map[string]struct {
		options        Options
		grace, timeout time.Duration
	}{
		"defaults":       {Options{}, 2 * time.Minute, 12 * time.Minute},
		"negative grace": {Options{GracePeriodSeconds: new(int64(-1))}, 2 * time.Minute, 12 * time.Minute},
		"no grace":       {Options{GracePeriodSeconds: new(int64(0))}, 0, 10 * time.Minute},
		"no timeout":     {Options{TimeoutSeconds: new(int64(0))}, 2 * time.Minute, 0},
	} {
		policy := policyOf(t, c.options)
		if grace, timeout := policy.Grace(pod), policy.Timeout([]*cluster.Pod{pod}); grace != c.grace || timeout != c.timeout {
			t.Errorf("%s: got a grace period of %s and a timeout of %s", name, grace, timeout)
		}
	}
}
