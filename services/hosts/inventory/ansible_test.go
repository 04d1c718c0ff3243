package inventory_test

import "testing"

func TestAnInventoryIsReadAsAnsibleReadsItOrRefused(t *testing.T) {
	for name, test := range map[string]reading{
		"a merged group": {
			content: "web: &web\n  hosts:\n    a:\ncompute:\n  <<: *web\n",
			hosts:   "a compute", ignored: "group web[1]",
		},
		"merged hosts": {
			content: "all:\n  hosts: &some\n    a: {ip: 192.0.2.1}\nstorage:\n  hosts:\n    <<: *some\n    b:\n",
			hosts:   "a 192.0.2.1 storage, b storage",
		},
		"merged variables: its own win, then the first merged": {
			content: "all:\n  vars:\n    x: &x {ip: 192.0.2.1, external_ip: 192.0.2.8}\n    y: &y {ip: 192.0.2.2}\n  hosts:\n    a: {<<: [*y, *x], external_ip: 192.0.2.9}\n",
			hosts:   "a 192.0.2.2 192.0.2.9", ignored: "variable x[3], variable y[4]",
		},
		"a merge of itself":           {content: "all: &a\n  <<: *a\n  hosts:\n", refusal: "nested or repeated"},
		"a merge of text":             {content: "all:\n  hosts:\n    <<: web\n", refusal: `line 3: "<<" merges a mapping`},
		"two documents":               {content: "---\nall:\n  hosts:\n    a:\n---\nall:\n  hosts:\n    b:\n", refusal: "line 5: A second YAML document"},
		"an empty second document":    {content: "all:\n  hosts:\n    a:\n---\n", hosts: "a"},
		"a group twice":               {content: "web:\n  hosts:\n    a:\nweb:\n  hosts:\n    b:\n", refusal: `line 4: The key "web" is on line 1 too`},
		"a bare host twice":           {content: "all:\n  hosts:\n    a:\n    a:\n", hosts: "a"},
		"one child without a colon":   {content: "all:\n  hosts:\nweb:\n  hosts: a\ncompute:\n  children: web\n", hosts: "a compute"},
		"a list of children":          {content: "all:\n  hosts: a\ncompute:\n  children:\n    - all\n", refusal: "line 5: Ansible's groups are keys"},
		"a list of variables":         {content: "all:\n  hosts:\n    a:\n      - ip: 192.0.2.1\n", refusal: "line 4: A host's variables"},
		"misspelt and misplaced keys": {content: "all:\n  hosts: a\n  host:\n    b:\n  c:\nplugin: hunter2\n", hosts: "a", ignored: "key host[3], key c[5], key plugin[6]"},
		"a password like an alias":    {content: "all:\n  hosts:\n    a: {ansible_password: *hunter2}\n", refusal: "unknown anchor"},

		"variables in two groups, in YAML": {
			content: "compute:\n  hosts:\n    a: {ip: 192.0.2.1}\nstorage:\n  hosts:\n    a: {ansible_host: 198.51.100.1}\n",
			hosts:   "a 192.0.2.1 compute storage", ignored: "variable ansible_host[6]",
		},
		"variables in two groups, in INI": {
			content: "[compute]\na ip=192.0.2.1\n[storage]\na ansible_host=198.51.100.1 ansible_password=hunter2\n",
			hosts:   "a 192.0.2.1 compute storage", ignored: "variable ansible_password[4], variable ansible_host[4]",
		},
		"the last value wins":        {content: "[compute]\na ip=192.0.2.1\na ip=192.0.2.2\n", hosts: "a 192.0.2.2 compute", ignored: "variable ip[2]"},
		"a name, a template, a port": {content: "a ansible_host=a.example.com\nb:2222 ip=\"{{ lookup }}\"\n", hosts: "a, b", ignored: "variable ansible_host[1], variable ansible_port[2], variable ip[2]"},
		"the address of a group of one": {
			content: "[gateway]\na\n[edge:children]\ngateway\n[edge:vars]\nip = 192.0.2.1\nansible_user=root\n",
			hosts:   "a 192.0.2.1 gateway", ignored: "variable ansible_user[7]",
		},
		"a host's address wins over its group's": {content: "a ip=192.0.2.1\n[all:vars]\nip=192.0.2.2\n", hosts: "a 192.0.2.1", ignored: "variable ip[3]"},
		"the address of a group of two":          {content: "a\nb\n[all:vars]\nexternal_ip=192.0.2.1\n", hosts: "a, b", ignored: "variable external_ip[4]"},
		"two groups that disagree":               {content: "[x]\na\n[y]\na\n[x:vars]\nip=192.0.2.1\n[y:vars]\nip=192.0.2.2\n", refusal: "Two groups of a set ip, on lines 6 and 8"},
		"a host among the variables":             {content: "a\n[all:vars]\nb\nc ip=192.0.2.1\n", hosts: "a", ignored: "line [3 4]"},

		"Kubespray's groups": {
			content: "[kube_control_plane]\na\n[etcd]\na\n[kube_node]\nb\n[k8s_cluster:children]\nkube_control_plane\nkube_node\n",
			hosts:   "a manage, b compute", ignored: "group etcd[3]",
		},
		"other installers' groups": {
			content: "[masters]\na\n[Workers]\nb\n[kube-master]\nc\n[rke2_agents:children]\ngpu\n[gpu]\nd\n[storage]\nd\n",
			hosts:   "a manage, b compute, c manage, d compute storage",
		},
		"a group in another script": {content: "[服务器]\na\n", hosts: "a", ignored: "group 服务器[1]"},
	} {
		t.Run(name, test.check)
	}
}
