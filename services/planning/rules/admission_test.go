package rules

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/clustertest"
	"github.com/nodeyard/nodeyard/services/lab"
)

// admissionCase evicts all pods of node a, and asks about one. With no code there must be no Finding.
type admissionCase struct {
	pod       func(fixture) *cluster.Pod
	objects   []clustertest.Object
	forbidden cluster.Resource
	options   Options
	code      Code
	words     string
}

func runAdmissionCases(t *testing.T, cases map[string]admissionCase) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			f := newFixture()
			pod := c.pod(f)
			f.put(c.objects...)
			if c.forbidden != "" {
				f.MarkForbidden(c.forbidden)
			}
			finding, found := policyOf(t, c.options).Forecast(f.Model, f.Node("a").Pods).Of(pod)
			if !found {
				finding = Finding{}
			}
			if finding.Code != c.code || !strings.Contains(finding.Message(), c.words) {
				t.Errorf("got %s: %s\nwant %s with %q", finding.Code, finding.Message(), c.code, c.words)
			}
		})
	}
}

func with(objects ...clustertest.Object) []clustertest.Object { return objects }

// differing runs a pod under a ReplicaSet with another template. From generation 2 on, that may be an edit.
func differing(running, template *lab.App, generation int64) func(fixture) *cluster.Pod {
	return func(f fixture) *cluster.Pod {
		set, pods := clustertest.PutReplicaSet(f.Model, running.Pod(), "a")
		set.Generation, set.Spec.Template = generation, template.Template
		f.put(set)
		return pods[0]
	}
}

func inClass(name string) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) { spec.PriorityClassName = name }
}

func TestPriorityClassRule(t *testing.T) {
	gold := replicaOf(web().With(inClass("gold")), "a")
	operated := barePod(ownedBy("example.com/v1", "Shop"), func(pod *corev1.Pod) { pod.Spec.PriorityClassName = "gold" })
	runAdmissionCases(t, map[string]admissionCase{
		"exists":                   {pod: gold, objects: with(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "gold"}})},
		"deleted":                  {pod: gold, code: NotAdmitted, words: "It is not made again: its PriorityClass gold no longer exists."},
		"was the default":          {pod: differing(web().With(inClass("gold")), web(), 1)},
		"no template":              {pod: operated, code: MayNotBeReplaced, words: "It may not be made again: its PriorityClass gold"},
		"unreadable":               {pod: gold, forbidden: cluster.PriorityClasses, code: MayNotBeReplaced, words: "may not list priorityclasses"},
		"unreadable, and no class": {pod: replicaOf(web(), "a"), forbidden: cluster.PriorityClasses},
		"unreadable, and built in": {pod: replicaOf(web().With(inClass("system-node-critical")), "a"), forbidden: cluster.PriorityClasses},
	})
}

func TestTerminatingNamespaceRule(t *testing.T) {
	terminating := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", DeletionTimestamp: new(metav1.Unix(1, 0))}}
	runAdmissionCases(t, map[string]admissionCase{
		"terminating": {pod: replicaOf(web(), "a"), objects: with(terminating), code: NotAdmitted, words: "its namespace is being deleted"},
	})
}

func TestPodSecurityRule(t *testing.T) {
	const labelled = 100
	enforcing := func(level, version string) []clustertest.Object {
		return with(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: "shop", Labels: map[string]string{"pod-security.kubernetes.io/enforce": level, "pod-security.kubernetes.io/enforce-version": version},
			ManagedFields: []metav1.ManagedFieldsEntry{{Time: new(metav1.Unix(labelled, 0)), FieldsV1: metav1.NewFieldsV1(`{"f:pod-security.kubernetes.io/enforce":{}}`)}},
		}})
	}
	baseline, restricted := enforcing("baseline", "latest"), enforcing("restricted", "latest")
	madeAt := func(second int64) func(fixture) *cluster.Pod {
		return func(f fixture) *cluster.Pod {
			template := web().Pod()
			template.CreationTimestamp = metav1.Unix(second, 0)
			_, pods := clustertest.PutReplicaSet(f.Model, template, "a")
			return pods[0]
		}
	}
	hardened := func() *lab.App { return web().With(lab.Restricted) }
	hostPath := replicaOf(web().With(func(spec *corev1.PodSpec) {
		spec.Volumes = []corev1.Volume{{Name: "logs", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var/log"}}}}
	}), "a")
	probesHost := replicaOf(web().With(func(spec *corev1.PodSpec) {
		spec.Containers[0].LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Host: "example.com"}}}
	}), "a")
	unconfined := func() *lab.App {
		return web().Annotated("container.apparmor.security.beta.kubernetes.io/web", "unconfined")
	}
	runAdmissionCases(t, map[string]admissionCase{
		"meets baseline":              {pod: madeAt(1), objects: baseline},
		"meets restricted":            {pod: replicaOf(hardened(), "a"), objects: restricted},
		"fails restricted":            {pod: madeAt(1), objects: restricted, code: NotAdmitted, words: "level restricted, which it doesn't meet (allowPrivilegeEscalation != false"},
		"made in the label's second":  {pod: madeAt(labelled), objects: restricted, code: NotAdmitted},
		"made later, and so exempt":   {pod: madeAt(labelled + 1), objects: restricted},
		"a webhook mends it":          {pod: differing(hardened(), web(), 1), objects: restricted},
		"a webhook breaks it":         {pod: differing(web(), hardened(), 1), objects: restricted, code: MayNotBeReplaced, words: "what admission added"},
		"the template was mended":     {pod: differing(web(), hardened(), 2), objects: restricted},
		"the template may be broken":  {pod: differing(hardened(), web(), 2), objects: restricted, code: MayNotBeReplaced},
		"a host path":                 {pod: hostPath, objects: baseline, code: NotAdmitted, words: "hostPath volumes"},
		"an annotation":               {pod: differing(unconfined(), unconfined(), 1), objects: baseline, code: NotAdmitted, words: "AppArmor"},
		"a probe's host":              {pod: probesHost, objects: baseline, code: NotAdmitted, words: "probe or lifecycle host"},
		"a version before that check": {pod: probesHost, objects: enforcing("baseline", "v1.33")},
	})
}

// quotaOf has one entry.
func quotaOf(entry corev1.ResourceName, used, hard string, scopes ...corev1.ScopedResourceSelectorRequirement) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "team"},
		Spec:       corev1.ResourceQuotaSpec{ScopeSelector: &corev1.ScopeSelector{MatchExpressions: scopes}},
		Status:     corev1.ResourceQuotaStatus{Hard: corev1.ResourceList{entry: resource.MustParse(hard)}, Used: corev1.ResourceList{entry: resource.MustParse(used)}},
	}
}

func TestQuotaRule(t *testing.T) {
	one, two := replicaOf(web(), "a"), replicaOf(web(), "a", "a")
	grown := differing(web(), lab.NewApp("shop", "web", "300m", "64Mi"), 2)
	defaults := &corev1.LimitRange{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "defaults"},
		Spec:       corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Default: lab.Resources("2", "")}}},
	}
	surge := Options{ReplaceFirst: true}
	runAdmissionCases(t, map[string]admissionCase{
		"full":                {pod: two, objects: with(quotaOf("requests.cpu", "1", "1"))},
		"over":                {pod: one, objects: with(quotaOf("cpu", "1050m", "1")), code: NotAdmitted, words: "quota team has 50m of 1 left in cpu once the evicted pods are gone, and a new pod needs 100m."},
		"room for the first":  {pod: two, objects: with(quotaOf("pods", "4", "3"))},
		"over in another":     {pod: one, objects: with(quotaOf("requests.example.com/gpu", "2", "1"))},
		"over in claims":      {pod: one, objects: with(quotaOf("requests.storage", "2", "1"))},
		"grown":               {pod: grown, objects: with(quotaOf("requests.cpu", "900m", "1")), code: NotAdmitted, words: "needs 300m"},
		"grown, within":       {pod: grown, objects: with(quotaOf("requests.cpu", "800m", "1"))},
		"no limit stated":     {pod: one, objects: with(quotaOf("limits.cpu", "0", "4")), code: NotAdmitted, words: "requires every container to state limits.cpu"},
		"a default limit":     {pod: one, objects: with(quotaOf("limits.cpu", "0", "4"), defaults)},
		"a default too large": {pod: one, objects: with(quotaOf("limits.cpu", "0", "1"), defaults), code: NotAdmitted, words: "needs 2"},
		"defaults unreadable": {pod: one, objects: with(quotaOf("limits.cpu", "0", "4")), forbidden: cluster.LimitRanges, code: MayNotBeReplaced, words: "may not list limitranges"},
		"a surge when full":   {pod: onlyPodOfDeployment, options: surge, objects: with(quotaOf("count/pods", "1", "1")), code: NotAdmitted, words: "while this pod runs until its replacement is Ready"},
		"a surge with room":   {pod: onlyPodOfDeployment, options: surge, objects: with(quotaOf("count/pods", "1", "2"))},
		"no surge, also full": {pod: onlyPodOfDeployment, objects: with(quotaOf("count/pods", "1", "1"))},
	})
}

func TestAQuotaAppliesWithinItsScopes(t *testing.T) {
	plain, gold := web(), web().With(inClass("system-cluster-critical"))
	timed := web().With(func(spec *corev1.PodSpec) { spec.ActiveDeadlineSeconds = new(int64(60)) })
	bestEffort := lab.NewApp("shop", "web", "", "")
	reaching := web().With(func(spec *corev1.PodSpec) {
		spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{Namespaces: []string{"bank"}}}}}
	})
	cases := map[string]admissionCase{}
	for scope, apps := range map[string]struct{ in, out *lab.App }{
		"Terminating Exists":                          {timed, plain},
		"NotTerminating Exists":                       {plain, timed},
		"BestEffort Exists":                           {bestEffort, plain},
		"NotBestEffort Exists":                        {plain, bestEffort},
		"CrossNamespacePodAffinity Exists":            {reaching, plain},
		"PriorityClass Exists":                        {gold, plain},
		"PriorityClass DoesNotExist":                  {plain, gold},
		"PriorityClass In system-cluster-critical":    {gold, plain},
		"PriorityClass NotIn system-cluster-critical": {plain, gold},
	} {
		words := strings.Fields(scope)
		quota := with(quotaOf("pods", "1", "0", corev1.ScopedResourceSelectorRequirement{
			ScopeName: corev1.ResourceQuotaScope(words[0]), Operator: corev1.ScopeSelectorOperator(words[1]), Values: words[2:],
		}))
		cases[scope+", inside"] = admissionCase{pod: replicaOf(apps.in, "a"), objects: quota, code: NotAdmitted}
		cases[scope+", outside"] = admissionCase{pod: replicaOf(apps.out, "a"), objects: quota}
	}
	runAdmissionCases(t, cases)
}

func TestUncheckedAdmissionRule(t *testing.T) {
	for forbidden, want := range map[cluster.Resource]outcome{
		cluster.Jobs:   {},
		cluster.Quotas: {Unreadable, Note, "Nodeyard may not list resourcequotas, so it can't tell whether they admit the replacements."},
	} {
		f := newFixture()
		f.replicas(web(), "a")
		f.MarkForbidden(forbidden)
		finding, found := uncheckedAdmissionRule(f.review(policyOf(t, Options{}), nil))
		want.check(t, finding, found)
		if finding.BearsOnOutcome() {
			t.Error("a note must change no verdict")
		}
	}
}
