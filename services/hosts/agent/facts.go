package agent

import (
	"os"
	"regexp"
	"runtime"
	"strconv"

	"github.com/nodeyard/nodeyard/services/base/phrase"
	"github.com/nodeyard/nodeyard/services/hosts/heartbeat"
)

// Facts describes this machine. What only Linux tells is left empty elsewhere.
func Facts(version string) heartbeat.Facts {
	find := func(path, pattern string) string {
		content, _ := os.ReadFile(path)
		if match := regexp.MustCompile(pattern).FindSubmatch(content); match != nil {
			return phrase.Clip(string(match[1]), 200)
		}
		return ""
	}
	hostname, _ := os.Hostname()
	kibibytes, _ := strconv.ParseInt(find("/proc/meminfo", `MemTotal:\s*(\d+)`), 10, 64)
	return heartbeat.Facts{
		Hostname: hostname, OS: runtime.GOOS, Architecture: runtime.GOARCH, CPU: int64(runtime.NumCPU()) * 1000, Memory: kibibytes << 10,
		System: find("/etc/os-release", `(?m)^PRETTY_NAME="?([^"\n]*)`), Kernel: find("/proc/sys/kernel/osrelease", `(.+)`), AgentVersion: version,
	}
}
