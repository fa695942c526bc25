//go:build !linux

package child

import "syscall"

// dieWithParent has no kernel support here. Sharing our process group at least
// lets Ctrl-C and a closed terminal reach the child.
func dieWithParent(attr *syscall.SysProcAttr, _ syscall.Signal) { attr.Setpgid = false }
