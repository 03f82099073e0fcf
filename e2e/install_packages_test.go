package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// master is a folder that stands for the root of a host. Its systemctl only
// notes what it is asked.
type master struct {
	t    *testing.T
	root string
}

func newMaster(t *testing.T) master {
	m := master{t, t.TempDir()}
	m.run(`mkdir -p etc run/systemd/system var/lib/dpkg fake && touch etc/{passwd,group,shadow,gshadow} var/lib/dpkg/status
		printf '#!/bin/sh\necho "$*" >>"$ROOT/systemctl.log"\n' >fake/systemctl && chmod +x fake/systemctl`)
	return m
}

func (m master) run(script string, variables ...string) string {
	m.t.Helper()
	return shell(m.t, m.root, `PATH=$ROOT/fake:$PATH:/usr/sbin:/sbin; `+script, append(variables, "ROOT="+m.root)...)
}

func (m master) want(script, want string) {
	m.t.Helper()
	if diff := cmp.Diff(want, strings.TrimSpace(m.run(script))); diff != "" {
		m.t.Errorf("%s (-want +got):\n%s", script, diff)
	}
}

func (m master) wantSystemctl(calls ...string) {
	m.t.Helper()
	m.want("cat systemctl.log; : >systemctl.log", strings.Join(calls, "\n"))
}

func (m master) wantRestart() {
	m.t.Helper()
	m.wantSystemctl("daemon-reload", "--no-block try-restart edgesync.service")
}

func (m master) wantStop() {
	m.t.Helper()
	m.wantSystemctl("stop edgesync.service", "disable edgesync.service", "daemon-reload")
}

// useFirstTime checks a first installation, and runs the unit's command. It
// leaves a store and a changed config file.
func (m master) useFirstTime(unit string) {
	m.t.Helper()
	m.wantRestart()
	user := strings.Split(m.run("grep ^edgesync: etc/passwd"), ":")
	m.want("stat -c '%a %u:%g' var/lib/edgesync etc/edgesync etc/edgesync/config.yaml",
		fmt.Sprintf("700 %s:%s\n750 0:%[2]s\n640 0:%[2]s", user[2], user[3]))
	m.run("echo 'log-level: debug' >>etc/edgesync/config.yaml; echo history >var/lib/edgesync/store")
	doesTheMainJob(m.t, m.root, strings.Fields(m.run(`sed -n "/^ExecStart=/{s|[= ]/| $ROOT/|g;s|^ExecStart||p}" `+unit)))
}

func (m master) wantAllKept() {
	m.t.Helper()
	m.want("tail -qn1 etc/edgesync/config.yaml var/lib/edgesync/store; grep -c ^edgesync: etc/passwd", "log-level: debug\nhistory\n1")
}

func checkInstallScript(t *testing.T, tree string) {
	m := newMaster(t)
	const install = `DESTDIR=$ROOT "$TREE/install.sh" /opt`
	m.run(install, "TREE="+tree)
	m.useFirstTime("etc/systemd/system/edgesync.service")
	m.run(install, "TREE="+tree)
	m.wantRestart()
	m.wantAllKept()
}

const packagedUnit = "usr/lib/systemd/system/edgesync.service"

func checkDeb(t *testing.T, first, later string) {
	m := newMaster(t)
	const dpkg = `dpkg --root="$ROOT" --log=/dev/null --force-script-chrootless --force-depends --refuse-downgrade `
	m.run(dpkg+`--install "$FILES"/*.deb`, "FILES="+first)
	m.useFirstTime(packagedUnit)

	m.run(dpkg+`--install "$FILES"/*.deb`, "FILES="+later)
	m.want("usr/bin/edgesync version | cut -d' ' -f2", "v1.0.0")
	m.wantRestart()
	m.wantAllKept()

	m.run(dpkg + "--purge edgesync")
	m.want("test -e usr/bin/edgesync || echo gone", "gone")
	m.wantStop()
	m.wantAllKept()
}

// checkRPM runs the package's scripts as rpm would, since rpm itself would look
// for a shell inside the root.
func checkRPM(t *testing.T, first, later string) {
	m := newMaster(t)
	const rpm = `rpm --root "$ROOT" --dbpath /var/lib/rpm --nodeps --noscripts `
	script := func(files, tag string, remaining int) {
		m.run(fmt.Sprintf(`rpm -qp --qf '%%{%s}' "$FILES"/*.rpm | DPKG_ROOT=$ROOT sh -s %d`, tag, remaining), "FILES="+files)
	}
	m.run(`rpm --checksig "$FILES"/*.rpm; `+rpm+`--install "$FILES"/*.rpm`, "FILES="+first)
	script(first, "POSTIN", 1)
	m.useFirstTime(packagedUnit)

	m.run(rpm+`--upgrade "$FILES"/*.rpm`, "FILES="+later)
	script(later, "POSTIN", 2)
	script(first, "PREUN", 1)
	script(first, "POSTUN", 1)
	m.want("usr/bin/edgesync version | cut -d' ' -f2", "v1.0.0")
	m.wantRestart()
	m.wantAllKept()

	script(later, "PREUN", 0)
	m.run(rpm + "--erase edgesync")
	script(later, "POSTUN", 0)
	m.want("find usr -type f", "")
	m.wantStop()
	m.wantAllKept()
}
