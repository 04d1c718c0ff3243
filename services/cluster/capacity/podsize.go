package capacity

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/samber/lo"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
)

// No container starts with less memory.
const minPodMemory = 1 << 20

// PodSize is a pod's requests, as someone typed them.
type PodSize struct {
	Requests    allocation.Amounts
	cpu, memory string
}

// ParsePodSize reads amounts as a manifest would. An empty one requests nothing. Others is a list such as nvidia.com/gpu=1,ephemeral-storage=10Gi.
func ParsePodSize(cpu, memory, others string) (PodSize, error) {
	size := PodSize{cpu: strings.TrimSpace(cpu), memory: strings.TrimSpace(memory)}
	var badCPU, badMemory, badOthers error
	size.Requests, badOthers = parseOthers(others)
	size.Requests.CPU, badCPU = allocation.Parse(corev1.ResourceCPU, cmp.Or(size.cpu, "0"))
	size.Requests.Memory, badMemory = allocation.Parse(corev1.ResourceMemory, cmp.Or(size.memory, "0"))
	return size, cmp.Or(badCPU, badMemory, badOthers)
}

func parseOthers(text string) (allocation.Amounts, error) {
	const maxResources = 10
	entries := strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
	if len(entries) > maxResources {
		return allocation.Amounts{}, fault.New(fault.Invalid, "bad-quantity", "Name at most %d other resources.", maxResources)
	}
	list := corev1.ResourceList{}
	for _, entry := range entries {
		key, quantity, paired := strings.Cut(strings.ReplaceAll(entry, ":", "="), "=")
		name := corev1.ResourceName(strings.TrimSpace(key))
		if name == "" && !paired {
			continue
		}
		if !paired || len(validation.IsQualifiedName(string(name))) > 0 || name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourcePods {
			return allocation.Amounts{}, fault.New(fault.Invalid, "bad-quantity",
				"%q is not a resource other than CPU and memory with its amount, such as nvidia.com/gpu=1.", phrase.Clip(strings.TrimSpace(entry), 64))
		}
		amount, err := allocation.Parse(name, strings.TrimSpace(quantity))
		if err != nil {
			return allocation.Amounts{}, err
		}
		list[name] = *resource.NewQuantity(amount, resource.DecimalSI)
	}
	return allocation.FromList(list), nil
}

// ParseTolerations reads taints as kubectl writes them, with commas or spaces between. One without a value or an effect tolerates any.
func ParseTolerations(text string) (tolerations []corev1.Toleration, err error) {
	if err := fault.CheckLength("list of taints", text, cluster.MaxSelectorLength); err != nil {
		return nil, err
	}
	effects := []string{"", string(corev1.TaintEffectNoSchedule), string(corev1.TaintEffectPreferNoSchedule), string(corev1.TaintEffectNoExecute)}
	for taint := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		pair, effect, _ := strings.Cut(taint, ":")
		key, value, hasValue := strings.Cut(pair, "=")
		if len(validation.IsQualifiedName(key)) > 0 || !slices.Contains(effects, effect) {
			return nil, fault.New(fault.Invalid, "bad-parameter", "%q is not a taint, such as dedicated or dedicated=gpu:NoSchedule.", phrase.Clip(taint, 64))
		}
		operator := lo.Ternary(hasValue, corev1.TolerationOpEqual, corev1.TolerationOpExists)
		tolerations = append(tolerations, corev1.Toleration{Key: key, Operator: operator, Value: value, Effect: corev1.TaintEffect(effect)})
	}
	return tolerations, nil
}

// Others names the resources other than CPU and memory.
func (s PodSize) Others() (names []corev1.ResourceName) {
	for name := range s.Requests.All() {
		if name != corev1.ResourceCPU && name != corev1.ResourceMemory {
			names = append(names, name)
		}
	}
	return names
}

// Given is false if all were empty.
func (s PodSize) Given() bool { return s.cpu != "" || s.memory != "" || len(s.Others()) > 0 }

// String is the size as it was understood.
func (s PodSize) String() string {
	parts := []string{"no CPU", "no memory"}
	if s.Requests.CPU > 0 {
		parts[0] = allocation.Format(corev1.ResourceCPU, s.Requests.CPU) + " CPU"
	}
	if s.Requests.Memory > 0 {
		parts[1] = formatMemory(s.Requests.Memory) + " of memory"
	}
	for _, name := range s.Others() {
		parts = append(parts, allocation.Format(name, s.Requests.Get(name))+" "+string(name))
	}
	last := len(parts) - 1
	return strings.Join(parts[:last], ", ") + " and " + parts[last]
}

func formatMemory(bytes int64) string {
	if bytes < 1024 {
		return phrase.Count(int(bytes), "byte")
	}
	return allocation.Format(corev1.ResourceMemory, bytes)
}

// Doubts says why the size is probably not the one that was meant for these nodes.
func (s PodSize) Doubts(nodes []*cluster.Node) (doubts []string) {
	var mostCPU, mostMemory int64
	for _, node := range nodes {
		mostCPU, mostMemory = max(mostCPU, node.Allocatable.CPU), max(mostMemory, node.Allocatable.Memory)
	}
	if len(nodes) > 0 && s.Requests.CPU > mostCPU {
		doubt := fmt.Sprintf("CPU %s is more than any of these nodes has: the largest has %s.", s.cpu, allocation.Format(corev1.ResourceCPU, mostCPU))
		if cores, err := strconv.Atoi(s.cpu); err == nil && cores >= 100 {
			doubt += " Did you mean " + s.cpu + "m?"
		}
		doubts = append(doubts, doubt)
	}
	if len(nodes) > 0 && s.Requests.Memory > mostMemory {
		doubts = append(doubts, fmt.Sprintf("Memory %s is more than any of these nodes has: the largest has %s.", s.memory, formatMemory(mostMemory)))
	}
	if s.Requests.Memory > 0 && s.Requests.Memory < minPodMemory {
		doubts = append(doubts, s.tinyMemory())
	}
	return doubts
}

func (s PodSize) tinyMemory() string {
	number := strings.TrimRight(s.memory, "numkKi")
	if strings.HasSuffix(s.memory, "m") {
		return fmt.Sprintf("In memory %s, the m means thousandths of a byte. Did you mean %sMi?", s.memory, number)
	}
	return fmt.Sprintf("Memory %[1]s is only %[2]s. Did you mean %[3]sMi or %[3]sGi?", s.memory, formatMemory(s.Requests.Memory), number)
}
