package cluster

import (
	"slices"
	"strings"
	"sync"
	"weak"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podsecurity "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
)

// securityExtras is what Pod Security reads of a pod, beyond its trimmed PodSpec.
type securityExtras struct {
	// profiles are the AppArmor and seccomp annotations.
	profiles map[string]string
	// volumes are the pod's volumes of a type that some level forbids.
	volumes []corev1.Volume
}

// securityPart is all that Pod Security reads of a pod, as protobuf: it is seldom needed, and many times larger when decoded.
type securityPart struct{ pod []byte }

// encodeForSecurity takes a trimmed spec.
func encodeForSecurity(spec *corev1.PodSpec, extras *securityExtras) []byte {
	withoutSizes := func(containers []corev1.Container) []corev1.Container {
		out := slices.Clone(containers)
		for i := range out {
			out[i].Image, out[i].Resources = "", corev1.ResourceRequirements{}
		}
		return out
	}
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		Containers: withoutSizes(spec.Containers), InitContainers: withoutSizes(spec.InitContainers), SecurityContext: spec.SecurityContext,
		HostNetwork: spec.HostNetwork, HostPID: spec.HostPID, HostIPC: spec.HostIPC, HostUsers: spec.HostUsers, OS: spec.OS,
	}}
	if extras != nil {
		pod.Annotations, pod.Spec.Volumes = extras.profiles, extras.volumes
	}
	return encoded(pod)
}

const maxSecurityResults = 20_000

// securityCheck is the key of a kept result. It does not keep the spec of a deleted pod in memory.
type securityCheck struct {
	pod      weak.Pointer[securityPart]
	enforced podsecurity.LevelVersion
}

var podSecurityEvaluator = sync.OnceValue(func() policy.Evaluator {
	evaluator, _ := policy.NewEvaluator(policy.DefaultChecks(), nil) // The library's own checks are valid.
	return evaluator
})

// PodSecurityViolations lists the checks that a pod or template fails, or is empty. It evaluates
// on first use and keeps the answer, so that reading the cluster costs nothing for it.
func (m *Model) PodSecurityViolations(spec *Spec, enforced podsecurity.LevelVersion) string {
	if server := m.ServerVersion(); server != nil {
		// The library may have checks that the server doesn't know yet.
		newest := podsecurity.MajorMinorVersion(int(server.Major()), int(server.Minor()))
		if newest.Older(enforced.Version) {
			enforced.Version = newest
		}
	}
	check := securityCheck{weak.Make(spec.security), enforced}
	kept, _ := m.securityResults.Get(check)
	if violations, found := kept.(string); found {
		return violations
	}
	var pod corev1.Pod
	_ = pod.Unmarshal(spec.security.pod) // A Pod wrote it.
	result := policy.AggregateCheckResults(podSecurityEvaluator().EvaluatePod(enforced, &pod.ObjectMeta, &pod.Spec))
	violations := result.ForbiddenReason()
	m.securityResults.Add(check, violations)
	return violations
}

// securityExtrasOf returns nil for most pods.
func securityExtrasOf(annotations map[string]string, volumes []corev1.Volume) *securityExtras {
	var profiles map[string]string
	for key, value := range annotations {
		if !namesProfile(key) {
			continue
		}
		if profiles == nil {
			profiles = map[string]string{}
		}
		profiles[key] = value
	}
	var restricted []corev1.Volume
	for i := range volumes {
		if !allowedAtAllLevels(&volumes[i]) {
			restricted = append(restricted, volumes[i])
		}
	}
	if profiles == nil && restricted == nil {
		return nil
	}
	return &securityExtras{profiles: profiles, volumes: restricted}
}

func namesProfile(annotation string) bool {
	return strings.HasPrefix(annotation, "container.apparmor.security.beta.kubernetes.io/") || strings.Contains(annotation, "seccomp.security.alpha.kubernetes.io/")
}

func allowedAtAllLevels(v *corev1.Volume) bool {
	return v.Projected != nil || v.ConfigMap != nil || v.Secret != nil || v.EmptyDir != nil || v.PersistentVolumeClaim != nil ||
		v.DownwardAPI != nil || v.CSI != nil || v.Ephemeral != nil || v.Image != nil
}

// content identifies the parts for an interner.
func (p *securityExtras) content() []byte {
	if p == nil {
		return nil
	}
	return encoded(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: p.profiles}, Spec: corev1.PodSpec{Volumes: p.volumes}})
}

// trimProbe keeps only the host that a probe names, which Pod Security forbids.
func trimProbe(probe *corev1.Probe) *corev1.Probe {
	if probe == nil {
		return nil
	}
	if action := hostOnly(probe.HTTPGet, probe.TCPSocket); action != nil {
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: action}}
	}
	return nil
}

// trimLifecycle keeps only a host that one of the hooks names.
func trimLifecycle(lifecycle *corev1.Lifecycle) *corev1.Lifecycle {
	if lifecycle == nil {
		return nil
	}
	for _, hook := range []*corev1.LifecycleHandler{lifecycle.PostStart, lifecycle.PreStop} {
		if hook == nil {
			continue
		}
		if action := hostOnly(hook.HTTPGet, hook.TCPSocket); action != nil {
			return &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{TCPSocket: action}}
		}
	}
	return nil
}

func hostOnly(get *corev1.HTTPGetAction, socket *corev1.TCPSocketAction) *corev1.TCPSocketAction {
	switch {
	case get != nil && get.Host != "":
		return &corev1.TCPSocketAction{Host: get.Host}
	case socket != nil && socket.Host != "":
		return &corev1.TCPSocketAction{Host: socket.Host}
	}
	return nil
}
