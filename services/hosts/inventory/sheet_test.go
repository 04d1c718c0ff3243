package inventory_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nodeyard/nodeyard/services/hosts/inventory"
)

// reading is a file, and either its hosts and what it ignored, or the words of its refusal.
type reading struct{ content, hosts, ignored, refusal string }

func (want reading) check(t *testing.T) {
	t.Helper()
	specs, err := read(want.content)
	if want.refusal != "" {
		if err == nil || !strings.Contains(err.Error(), want.refusal) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %s, %v", sketch(specs), err)
		}
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	var hosts, ignored []string
	for _, spec := range specs {
		words := []string{spec.Name}
		for _, change := range inventory.Changes(inventory.Spec{}, spec) {
			words = append(words, change.New)
		}
		hosts = append(hosts, strings.Join(words, " "))
	}
	file, _ := inventory.Parse(t.Context(), []byte(want.content))
	for _, i := range file.Ignored {
		ignored = append(ignored, fmt.Sprint(i.Kind, " ", i.Name, i.Lines))
	}
	if strings.Join(hosts, ", ") != want.hosts || strings.Join(ignored, ", ") != want.ignored || strings.Contains(fmt.Sprint(file.Ignored), "hunter2") {
		t.Errorf("it reads %q and ignores %q", strings.Join(hosts, ", "), strings.Join(ignored, ", "))
	}
}

func TestASheetIsReadOrListedAsIgnored(t *testing.T) {
	for name, test := range map[string]reading{
		"a server list's own titles": {
			content: "Host,Mgmt IP,vCPU,Memory (GB),Password\nweb,192.0.2.1,8,64,hunter2\n",
			hosts:   "web 8 64G", ignored: "column Mgmt IP[1], column Password[1]",
		},
		"a cell's unit wins over its title's": {content: "name,RAM [MiB]\na,2048\nb,4Gi\nc,\n", hosts: "a 2Gi, b 4Gi, c"},
		"units in any case":                   {content: "name,memory\na,64gb\nb,64 gib\nc,512mb\nd,1.5 TB\ne,8GI\n", hosts: "a 64G, b 64Gi, c 512M, d 1500G, e 8Gi"},
		"thousandths of a byte":               {content: "name,memory\na,512m\n", refusal: `line 2: The memory "512m" is not that of a machine. Write it as 32Gi or 32 GB.`},
		"a model for a number of CPUs":        {content: "name,cpu\na,2x Xeon\n", refusal: "Write it as 8 or 7.5."},
		"numbered rows":                       {content: "#,name\n#1,a\n2,b\n", hosts: "b", ignored: "column #[1], line [2]"},
		"only numbered rows":                  {content: "No.,name\n#1,a\n", refusal: "line 2: The line is ignored. It starts with #"},
		"a title, a second header and totals": {content: "Our \"best\" servers\n\nname,cpu\na,1\nname,cpu\nTotal,1\n", hosts: "a 1", ignored: "line [1], line [5], line [6]"},
		"two columns for one field":           {content: "name,ip,IP,hostname\nx,192.0.2.1,192.0.2.2,a\n", hosts: "a 192.0.2.1", ignored: "column name[1], column IP[1]"},
		"a column without a title":            {content: "name,,\na,r7,\nb,r8,\n", hosts: "a, b", ignored: "column 2[2 3]"},
		"a list that has a host named server": {content: "web\nserver\ndb\n", hosts: "db", ignored: "line [1]"},
		"a million empty rows at the end":     {content: "name\na\n" + strings.Repeat("\n", 1_000_000) + "b", hosts: "a, b"},

		"a quote left open before the last row": {content: "name,notes\nweb02,\"19 inch\nweb03,x\n", refusal: "line 2: A quoted cell is not closed"},
		"a quote left open in the last row":     {content: "name,notes\n\nweb02,x\n\nweb03,\"hunter2", refusal: "line 5: A quoted cell is not closed"},
		"a space after a closing quote":         {content: "name,notes,ip\na,\"x\" ,192.0.2.1\n", refusal: "line 2: A quoted cell"},
		"inches":                                {content: "name,notes,ip\na,19\" rack,192.0.2.1\nb,,\n", hosts: "a 192.0.2.1, b", ignored: "column notes[1]"},
		"inches, and a quote left open":         {content: "name,size,notes\na,19\",\"old\nb,,\n", refusal: "line 2: A quoted cell"},
		"a quote closed a row later":            {content: "name,notes\na,\"19 inch\nb,24\"\nc,\n", hosts: "a, c", ignored: "column notes[1], line [3]"},
		"lines count through quoted cells":      {content: "name,labels\na,\"x=1\ny=2\"\nb c,\n", refusal: "line 4: The name"},
	} {
		t.Run(name, test.check)
	}
}

func TestJSONIsReadOrListedAsIgnored(t *testing.T) {
	for name, test := range map[string]reading{
		"other keys":             {content: "[{\"name\":\"a\",\n\"ip\":\"192.0.2.1\",\n\"root_pass\":\"hunter2\"}]", hosts: "a", ignored: "key ip[2], key root_pass[3]"},
		"a wrapper's other keys": {content: `{"items":[{"name":"a"}],"total":1,"servers":[{"name":"b"}]}`, hosts: "a", ignored: "key servers[1]"},
		"two keys for one field": {content: `{"name":"x","host_name":"a","role":"manage","roles":["storage"]}`, hosts: "a storage", ignored: "key name[1], key role[1]"},
		"one key twice":          {content: `{"name":"a","name":"b"}`, hosts: "b", ignored: "key name[1]"},
	} {
		t.Run(name, test.check)
	}
}

func TestChangesGoFromOldToNew(t *testing.T) {
	stored, err := read("name,ip,roles,labels,memory\nworker-07,192.0.2.7,compute,rack=r1 ssd=,16Gi\n")
	if err != nil {
		t.Fatal(err)
	}
	removed := []inventory.Change{
		{Field: "internalIP", Old: "192.0.2.7"}, {Field: "role", Old: "compute"}, {Field: "label", Old: "rack=r1"}, {Field: "label", Old: "ssd="},
	}
	resized := inventory.Change{Field: "memory", Old: "16Gi", New: "32Gi"}
	for content, want := range map[string][]inventory.Change{
		"name,ip,roles,labels,memory\nworker-07,,,,32Gi": append(slices.Clone(removed), resized),
		"name,memory,ip,roles,labels\nworker-07,16Gi,,,": removed,
		"name,memory\nworker-07,32Gi":                    {resized},
		"name,labels\nworker-07,rack=r2 ssd= tier=gold":  {{Field: "label", Old: "rack=r1", New: "rack=r2"}, {Field: "label", New: "tier=gold"}},
		"[storage]\nworker-07":                           {{Field: "role", Old: "compute"}, {Field: "role", New: "storage"}},
		"[masters]\nworker-07":                           {{Field: "role", New: "manage"}},
		"[web]\nworker-07":                               nil,
	} {
		file, err := inventory.Parse(t.Context(), []byte(content))
		if err != nil {
			t.Fatal(err)
		}
		after, err := file.Entries[0].ApplyTo(stored[0])
		if got := inventory.Changes(stored[0], after); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q changes %v, %v", content, got, err)
		}
	}
}

func TestARowThatIsShorterThanItsHeaderIsAnError(t *testing.T) {
	_, err := read("name,memory,ip,roles,labels\nworker-06,16Gi,,,\nworker-07,16Gi\n")
	if want := `line 3: It ends after 2 cells, before the column "ip".`; err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v", err)
	}
}
