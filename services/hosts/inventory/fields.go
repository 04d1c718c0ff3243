package inventory

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/cluster/allocation"
	"github.com/nodeyard/nodeyard/services/nodes"
)

// Fields is a host as text, from a form or a sheet. A nil field is left out.
type Fields struct {
	Name                                               string
	InternalIP, ExternalIP, Roles, Labels, CPU, Memory *string
}

// FieldsOf writes a spec so that Draft reads it back.
func FieldsOf(s Spec) Fields {
	roles := make([]string, len(s.Roles))
	for i, role := range s.Roles {
		roles[i] = string(role)
	}
	return Fields{
		Name: s.Name, InternalIP: &s.InternalIP, ExternalIP: &s.ExternalIP,
		Roles: new(strings.Join(roles, " ")), Labels: new(strings.ReplaceAll(s.Labels.String(), ",", " ")),
		CPU: new(s.cpuText()), Memory: new(s.memoryText()),
	}
}

func (s Spec) cpuText() string {
	if s.CPU == 0 {
		return ""
	}
	return resource.NewMilliQuantity(s.CPU, resource.DecimalSI).String()
}

// memoryText is 64Gi or 64G, whichever is exact and shorter.
func (s Spec) memoryText() string {
	if s.Memory == 0 {
		return ""
	}
	binary, decimal := resource.NewQuantity(s.Memory, resource.BinarySI).String(), resource.NewQuantity(s.Memory, resource.DecimalSI).String()
	if len(decimal) < len(binary) {
		return decimal
	}
	return binary
}

// Draft reads the fields.
func (f Fields) Draft() (Draft, error) {
	d := Draft{Name: f.Name, InternalIP: f.InternalIP, ExternalIP: f.ExternalIP}
	var badLabels, badCPU, badMemory error
	if f.Roles != nil {
		d.Roles = parseRoles(*f.Roles)
	}
	if f.Labels != nil {
		d.Labels, badLabels = parseLabels(*f.Labels)
	}
	d.CPU, badCPU = parseAmount(corev1.ResourceCPU, f.CPU, "8 or 7.5")
	d.Memory, badMemory = parseAmount(corev1.ResourceMemory, f.Memory, "32Gi or 32 GB")
	return d, cmp.Or(badLabels, badCPU, badMemory)
}

func parseRoles(text string) []Role {
	roles := []Role{}
	for _, word := range nodes.SplitArgs(strings.NewReplacer("|", " ", "/", " ", "+", " ", "，", " ").Replace(text)) {
		roles = append(roles, Role(word))
	}
	return roles
}

var spacedEquals = regexp.MustCompile(`(\S) += +`)

func parseLabels(text string) (labels.Set, error) {
	set := labels.Set{}
	for _, word := range nodes.SplitArgs(spacedEquals.ReplaceAllString(strings.ReplaceAll(text, "|", " "), "$1=")) {
		key, value, _ := strings.Cut(word, "=")
		if earlier, twice := set[key]; twice && earlier != value {
			return nil, Invalid("The label %q is given twice.", phrase.Clip(key, 100))
		}
		set[key] = value
	}
	return set, nil
}

// byteUnits are Kubernetes' suffixes by their spellings in lower case. A lone "m" is left out: it means a thousandth.
var byteUnits = map[string]string{
	"k": "k", "kb": "k", "ki": "Ki", "kib": "Ki", "mb": "M", "mi": "Mi", "mib": "Mi",
	"g": "G", "gb": "G", "gi": "Gi", "gib": "Gi", "t": "T", "tb": "T", "ti": "Ti", "tib": "Ti",
}

// parseAmount also takes "32 GB" and "32 GiB", in upper or lower case.
func parseAmount(name corev1.ResourceName, text *string, example string) (*int64, error) {
	if text == nil {
		return nil, nil
	}
	compact := strings.Join(strings.Fields(*text), "")
	if compact == "" {
		return new(int64), nil
	}
	number := strings.TrimRightFunc(compact, unicode.IsLetter)
	if unit, known := byteUnits[strings.ToLower(compact[len(number):])]; known && name == corev1.ResourceMemory {
		compact = number + unit
	}
	amount, err := allocation.Parse(name, strings.TrimSuffix(compact, "B"))
	if err != nil || name == corev1.ResourceMemory && amount > 0 && amount < minMemory {
		return nil, Invalid("The %s %q is not that of a machine. Write it as %s.", name, phrase.Clip(*text, 64), example)
	}
	return &amount, nil
}
