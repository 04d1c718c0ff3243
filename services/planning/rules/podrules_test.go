package rules

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
)

type podCases map[string]struct {
	pod     func(fixture) *cluster.Pod
	options Options
	want    outcome
}

func (cases podCases) run(t *testing.T, rule podRule) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			pod := c.pod(f)
			finding, found := rule(policyOf(t, c.options), f.Model, pod)
			c.want.check(t, finding, found)
			if want := (Object{KindPod, "shop", pod.Name}); found && finding.Object != want {
				t.Errorf("it is about %v, want %v", finding.Object, want)
			}
		})
	}
}

func TestNotSelectedRule(t *testing.T) {
	podCases{
		"no selector":    {pod: barePod()},
		"selected":       {pod: barePod(), options: Options{PodSelector: "app=web"}},
		"other selector": {barePod(), Options{PodSelector: "app=db"}, outcome{NotSelected, Note, "The pod selector leaves it out."}},
	}.run(t, notSelectedRule)
}

func TestMirrorPodRule(t *testing.T) {
	podCases{
		"ordinary": {pod: barePod()},
		"static":   {pod: barePod(static), want: outcome{Mirror, Note, "A static pod: the kubelet runs it from a file."}},
	}.run(t, mirrorPodRule)
}

func TestFinishedRule(t *testing.T) {
	finished := outcome{Finished, Note, "It has finished; only its record is removed."}
	podCases{
		"running":   {pod: barePod()},
		"pending":   {pod: barePod(inPhase(corev1.PodPending))},
		"succeeded": {pod: barePod(inPhase(corev1.PodSucceeded)), want: finished},
		"failed":    {pod: barePod(inPhase(corev1.PodFailed)), want: finished},
	}.run(t, finishedRule)
}

func TestIgnoredDaemonSetRule(t *testing.T) {
	ignored := outcome{DaemonSet, Note, "DaemonSet web keeps one pod on each node."}
	podCases{
		"by default":        {pod: daemonSetPod, want: ignored},
		"another API group": {pod: barePod(ownedBy("apps.kruise.io/v1alpha1", "DaemonSet")), want: ignored},
		"not ignored":       {pod: daemonSetPod, options: Options{IgnoreDaemonSets: new(false)}},
		"DaemonSet deleted": {pod: barePod(ownedBy("apps/v1", "DaemonSet"))},
		"replica":           {pod: replicaOf(web(), "a")},
	}.run(t, ignoredDaemonSetRule)
}

func TestRefusedDaemonSetRule(t *testing.T) {
	refuse := Options{IgnoreDaemonSets: new(false)}
	podCases{
		"by default":  {pod: daemonSetPod},
		"not ignored": {daemonSetPod, refuse, outcome{DaemonSet, Obstacle, "DaemonSet web would only start it again."}},
		"replica":     {pod: replicaOf(web(), "a"), options: refuse},
	}.run(t, refusedDaemonSetRule)
}

func TestTerminatingRule(t *testing.T) {
	podCases{
		"running":     {pod: barePod()},
		"terminating": {pod: barePod(clustertest.BeingDeleted), want: outcome{Terminating, Note, "It is already terminating."}},
	}.run(t, terminatingRule)
}

func TestUnmanagedRule(t *testing.T) {
	const message = "No controller owns it, so nothing will start it again."
	podCases{
		"bare":        {pod: barePod(), want: outcome{Unmanaged, Obstacle, message}},
		"bare, force": {barePod(), Options{Force: true}, outcome{Unmanaged, Warning, message}},
		"replica":     {pod: replicaOf(web(), "a")},
	}.run(t, unmanagedRule)
}

func TestOrphanedRule(t *testing.T) {
	const message = "Its DaemonSet web was deleted, so nothing will start it again."
	orphan := barePod(ownedBy("apps/v1", "DaemonSet"))
	podCases{
		"orphan":           {pod: orphan, want: outcome{Orphaned, Obstacle, message}},
		"orphan, force":    {orphan, Options{Force: true}, outcome{Orphaned, Warning, message}},
		"DaemonSet exists": {pod: daemonSetPod},
		"bare":             {pod: barePod()},
		"DaemonSets unreadable": {pod: func(f fixture) *cluster.Pod {
			f.MarkForbidden(cluster.DaemonSets)
			return orphan(f)
		}},
	}.run(t, orphanedRule)
}

func TestEmptyDirRule(t *testing.T) {
	const message = "Its data in emptyDir scratch will be lost."
	podCases{
		"no volume":      {pod: barePod()},
		"no consent":     {pod: barePod(withEmptyDir), want: outcome{EmptyDir, Obstacle, message}},
		"force is other": {barePod(withEmptyDir), Options{Force: true}, outcome{EmptyDir, Obstacle, message}},
		"consent":        {barePod(withEmptyDir), Options{DeleteEmptyDirData: true}, outcome{EmptyDir, Warning, message}},
	}.run(t, emptyDirRule)
}

func TestReplaceFirstRule(t *testing.T) {
	on := Options{ReplaceFirst: true}
	restarted := outcome{ReplacedFirst, Note, "Its rollout is restarted, so it stops only once a new pod is Ready."}
	cannot := func(because string) outcome {
		return outcome{CannotReplaceFirst, Warning, "It can't be replaced first, because " + because + ". It is evicted, with a gap."}
	}
	withClaim := func(mode corev1.PersistentVolumeAccessMode) func(fixture) *cluster.Pod {
		return func(f fixture) *cluster.Pod {
			claim := lab.NewDisk("shop", "data", corev1.LabelTopologyZone, "z").Claim
			claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{mode}
			f.put(claim)
			return f.deployed(web().With(lab.Claiming("data")), web().Deployment(1))
		}
	}
	paused := web().Deployment(1)
	paused.Spec.Paused = true
	podCases{
		"option off":      {pod: onlyPodOfDeployment},
		"single replica":  {onlyPodOfDeployment, on, restarted},
		"two replicas":    {pod: func(f fixture) *cluster.Pod { return f.deployed(web(), web().Deployment(2)) }, options: on},
		"job":             {pod: barePod(ownedBy("batch/v1", "Job")), options: on},
		"bare":            {pod: barePod(), options: on},
		"ReplicaSet":      {replicaOf(web(), "a"), on, cannot("ReplicaSet/web is no Deployment")},
		"custom resource": {barePod(ownedBy("example.com/v1", "Database")), on, cannot("Database/web is no Deployment")},
		"paused":          {func(f fixture) *cluster.Pod { return f.deployed(web(), paused) }, on, cannot("its rollout is paused")},
		"exclusive claim": {withClaim(corev1.ReadWriteOnce), on, cannot("only one node at a time can mount its claim data")},
		"shared claim":    {withClaim(corev1.ReadWriteMany), on, restarted},
		"Deployments unreadable": {func(f fixture) *cluster.Pod {
			f.MarkForbidden(cluster.Deployments)
			return onlyPodOfDeployment(f)
		}, on, outcome{MayNotRestart, Obstacle, "It can't be replaced first: Nodeyard needs to list, watch and patch deployments in all namespaces."}},
	}.run(t, replaceFirstRule)
}

func TestDecideAppliesTheRulesInOrder(t *testing.T) {
	for name, c := range map[string]struct {
		pod              func(fixture) *cluster.Pod
		options          Options
		action           Action
		codes            []Code
		missing          []string
		awaited, restart bool
	}{
		"replica":                   {pod: replicaOf(web(), "a"), action: Evict, awaited: true},
		"selector before mirror":    {pod: barePod(static), options: Options{PodSelector: "app=db"}, action: Skip, codes: []Code{NotSelected}},
		"mirror before finished":    {pod: barePod(static, inPhase(corev1.PodFailed)), action: Skip, codes: []Code{Mirror}},
		"finished loses nothing":    {pod: barePod(withEmptyDir, inPhase(corev1.PodFailed)), action: Evict, codes: []Code{Finished}},
		"terminating loses nothing": {pod: barePod(clustertest.BeingDeleted), action: Evict, codes: []Code{Terminating}, awaited: true},
		"DaemonSet":                 {pod: daemonSetPod, action: Skip, codes: []Code{DaemonSet}},
		"DaemonSet refused": {
			pod: daemonSetPod, options: Options{IgnoreDaemonSets: new(false)},
			action: NeedsConsent, codes: []Code{DaemonSet}, missing: []string{"ignoreDaemonSets"}, awaited: true,
		},
		"two losses": {
			pod:    barePod(withEmptyDir),
			action: NeedsConsent, codes: []Code{Unmanaged, EmptyDir}, missing: []string{"force", "deleteEmptyDirData"}, awaited: true,
		},
		"two losses accepted": {
			pod: barePod(withEmptyDir), options: Options{Force: true, DeleteEmptyDirData: true},
			action: Evict, codes: []Code{Unmanaged, EmptyDir}, awaited: true,
		},
		"restart": {pod: onlyPodOfDeployment, options: Options{ReplaceFirst: true}, action: Evict, codes: []Code{ReplacedFirst}, awaited: true, restart: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			pod, policy := c.pod(f), policyOf(t, c.options)
			got := policy.Decide(f.Model, pod)
			if got.Action != c.action || !slices.Equal(codesOf(got.Findings), c.codes) || !slices.Equal(got.Missing(), c.missing) || (got.Restart != nil) != c.restart {
				t.Errorf("got %+v, missing %v", got, got.Missing())
			}
			if awaited := policy.Awaits(f.Model, pod); awaited != c.awaited {
				t.Errorf("Awaits is %t", awaited)
			}
		})
	}
}

func codesOf(findings []Finding) []Code {
	var codes []Code
	for _, finding := range findings {
		codes = append(codes, finding.Code)
	}
	return codes
}
