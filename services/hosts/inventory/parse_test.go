package inventory_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nodeyard/nodeyard/services/base/fault"
	"github.com/nodeyard/nodeyard/services/hosts/inventory"
)

func read(content string) ([]inventory.Spec, error) {
	file, err := inventory.Parse(context.Background(), []byte(content))
	if err != nil {
		return nil, err
	}
	entries := file.Entries
	specs := make([]inventory.Spec, len(entries))
	for i := range entries {
		var bad error
		specs[i], bad = entries[i].ApplyTo(inventory.Spec{})
		entries[i].Err = cmp.Or(entries[i].Err, bad)
	}
	return specs, inventory.Refusal(entries)
}

func sketch(specs []inventory.Spec) (text string) {
	for _, s := range specs {
		text += fmt.Sprint(s.Name, " ", s.InternalIP, " ", s.ExternalIP, " ", s.Roles, " ", s.Labels, "|")
	}
	return text
}

const twoHosts = "web-1 192.0.2.1 2001:db8::1 [compute storage] rack=r1,tier=gold|web-10 192.0.2.10  [] |"

var samples = map[string]string{
	"name,internal IP,external IP,roles,labels\nweb-1,192.0.2.1,2001:db8::1,\"compute,storage\",\"rack=r1,tier=gold\"\nweb-10,192.0.2.10,,,\n":                                                                                         twoHosts,
	"\ufeffsep=;\r\nServers, 2nd floor;;;\r\n;;;\r\nLabels;Notes;Host Name;Public_IP;ROLE;IP Address\r\n\"tier = gold\nrack=r1\";caf\xe9; WEB-1 ;[2001:DB8:0::1];Storage / Compute;192.0.2.1\r\n;;;\r\n;;web-10;;;::ffff:192.0.2.10;;": twoHosts,
	"hostname\tip\tpublic ip\troles\ttags\nweb-1\t192.0.2.1\t2001:db8::1\tcompute storage\track=r1;tier=gold\nweb-10\t192.0.2.10\t\t\t":                                                                                                twoHosts,
	`{"items":[{"name":"web-1","internalIP":"192.0.2.1","externalIP":"2001:db8::1","roles":["storage","compute"],"labels":{"a":"system's"},"customLabels":{"rack":"r1","tier":"gold"},"cpu":null},
	  {"name":"web-10","internalIP":"192.0.2.10"}],"total":2}`: twoHosts,
	`[{"host_name":"web-1","internal_ip":"192.0.2.1","external_ip":"2001:db8::1","role":"compute,storage","labels":{"rack":"r1","tier":"gold"},"root_pass":"hunter2"},
	  {"host_name":"web-10","internal_ip":"192.0.2.10","role":[]}]`: twoHosts,
	"# mine\nbastion:2222 ansible_host=bastion.example.com\n[web]\nweb[08:10:2].dc ansible_password=\"a b\" # two\n2001:db8::2\n[db]\ndb-[a:b]\ndb-a ansible_host=192.0.2.5\n" +
		"[compute:children]\nweb\n[storage]\ndb-a\n[all:vars]\nntp = time\n": "bastion   [] |web08.dc   [compute] |web10.dc   [compute] |" +
		"2001-0db8-0000-0000-0000-0000-0000-0002 2001:db8::2  [compute] |db-a 192.0.2.5  [storage] |db-b   [] |",
	"---\nall:\n  children:\n    gateways:\n      children:\n        edge:\n          hosts:\n            gw[1:2]:\n    manage:\n      hosts:\n        gw1:\n          ansible_host: 192.0.2.7\n": "gw1 192.0.2.7  [manage gateway] |gw2   [gateway] |",
	"name,ip,roles,cpu\ntotal,N/A,-,2\nTotal,,,2\n":      "total   [] |",
	"all:\n  hosts:\n    a:\n      ip:\u00a0192.0.2.1\n": "a 192.0.2.1  [] |",
	"web-1\n192.0.2.9\n":                                 "web-1   [] |192.0.2.9 192.0.2.9  [] |",
}

func TestEachFormatIsRead(t *testing.T) {
	for content, want := range samples {
		if specs, err := read(content); err != nil || sketch(specs) != want {
			t.Errorf("%q\ngives %s, %v\nwant  %s", content, sketch(specs), err, want)
		}
	}
}

func TestABadFileNamesEachLineAndNoPassword(t *testing.T) {
	for content, words := range map[string][]string{
		"name,ip,roles,memory\nok,,,32 GB\na,192.0.2.256,,\nb,,chef,\n\nc d,,,\ne,,,32\nf,,compute,,storage": {"line 3: The internal IP", "line 4: The role", "line 6: The name", "line 7: The memory", "line 8: It has more cells"},
		"name,notes\na,\"open\nb,x\nc,x\n":                             {"line 2: A quoted cell is not closed"},
		"[\n{\"name\":\"a\"},\n{\"name\":7,\"pass\":\"hunter2\"},\n5]": {"line 3: The field name", "line 4: A host must be"},
		"[{\"name\":\"a\"},\n{hunter2}]":                               {"line 2: The JSON"},
		"[web]\nweb[3:1]\nweb ansible_password=\"hunter2\n":            {"line 2: The range", "line 3: An Ansible line"},
		"all:\n  hosts:\n    - web\n":                                  {"line 3", "no list"},
		"all:\n  hosts:\n    web:\n      ip=192.0.2.1\n":               {"line 4", "key: value"},
		"all: &a\n  children:\n    again: *a\n":                        {"nested or repeated"},
		"[web]\nweb[1:999][1:999]\n":                                   {"20,000"},
		"name\n" + strings.Repeat("a\n", 20_001):                       {"20,000"},
		"a,192.0.2.1,hunter2\n":                                        {"no CSV with a header"},
		"PK\x03\x04":                                                   {"workbook"},
		"name,ip\n":                                                    {"holds no host"},
	} {
		_, err := read(content)
		if err == nil || strings.Contains(err.Error(), "hunter2") || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(err.Error(), word) }) {
			t.Errorf("%.80q gives %v", content, err)
		}
	}
}

// Whatever is read survives an export, and a refusal is always the user's to fix.
func FuzzImport(f *testing.F) {
	for content := range samples {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		specs, err := read(content)
		if fault.Is(err, fault.Invalid) || fault.Is(err, fault.TooLarge) {
			return
		}
		again, bad := read(string(inventory.Sheet(specs)))
		if err != nil || bad != nil || !slices.EqualFunc(specs, again, inventory.Spec.Equal) {
			t.Errorf("it reads as %+v (%v), and its export as %+v (%v)", specs, err, again, bad)
		}
	})
}
