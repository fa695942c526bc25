// Package child runs helper programs, such as private database servers, that
// must not outlive this process.
package child

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	startTimeout = 3 * time.Minute // crash recovery on a busy machine is slow
	stopTimeout  = time.Minute
	logTailBytes = 2000
)

// Program says how to run a long-lived child.
type Program struct {
	Argv  []string
	Env   []string       // added to ours
	Log   string         // the file that its output is appended to
	Owner *Owner         // nil runs it as the current user
	Fatal syscall.Signal // ends it at once; zero means SIGKILL
}

// Process is a running Program. On Linux it dies with this process, however that ends.
type Process struct {
	program Program
	cmd     *exec.Cmd
	ended   chan struct{}
}

// Start runs the program and returns once ready succeeds. If the program ends
// first, the error quotes the end of its log.
func Start(ctx context.Context, program Program, ready func(context.Context) error) (*Process, error) {
	if program.Fatal == 0 {
		program.Fatal = syscall.SIGKILL
	}
	log, err := os.OpenFile(program.Log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close() //nolint:errcheck // only the child writes to it

	p := &Process{program: program, ended: make(chan struct{})}
	p.cmd = Command(context.WithoutCancel(ctx), program.Owner, program.Argv...)
	p.cmd.Env = append(p.cmd.Environ(), program.Env...)
	p.cmd.Stdout, p.cmd.Stderr = log, log
	dieWithParent(p.cmd.SysProcAttr, program.Fatal)

	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		return nil, err
	}
	if err := p.await(ctx, ready); err != nil {
		p.Kill()
		return nil, fmt.Errorf("%s did not start: %w\n%s", filepath.Base(program.Argv[0]), err, p.LogTail())
	}
	return p, nil
}

func (p *Process) run(started chan<- error) {
	// Linux signals a child when the thread that forked it ends, so keep that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := p.cmd.Start()
	started <- err
	if err == nil {
		_ = p.cmd.Wait() // the outcome is kept in ProcessState
	}
	close(p.ended)
}

func (p *Process) await(ctx context.Context, ready func(context.Context) error) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		select {
		case <-p.ended:
			return struct{}{}, backoff.Permanent(errors.New(p.cmd.ProcessState.String()))
		default:
			return struct{}{}, ready(ctx)
		}
	}, backoff.WithBackOff(backoff.NewConstantBackOff(25*time.Millisecond)), backoff.WithMaxElapsedTime(startTimeout))
	return err
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Kill ends the process as a crash would, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Signal(p.program.Fatal) // fails only if it has ended
	<-p.ended
}

// Stop asks the process to end with the given signal, and kills it if it does not.
func (p *Process) Stop(signal syscall.Signal) error {
	_ = p.cmd.Process.Signal(signal) // fails only if it has ended
	select {
	case <-p.ended:
		return nil
	case <-time.After(stopTimeout):
		p.Kill()
		return fmt.Errorf("%s did not stop within %s and was killed", filepath.Base(p.program.Argv[0]), stopTimeout)
	}
}

// LogTail returns the last lines that the process wrote.
func (p *Process) LogTail() string {
	text, err := os.ReadFile(p.program.Log)
	if err != nil {
		return err.Error()
	}
	return string(text[max(0, len(text)-logTailBytes):])
}

// Command prepares a program to run as owner, or as the current user if that is nil.
func Command(ctx context.Context, owner *Owner, argv ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = "/" // the owner may have no access to ours
	// A group of its own keeps Ctrl-C from it, so that the parent decides the order of stopping.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: (*syscall.Credential)(owner)}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// Run runs a Command to its end. Its error quotes the output.
func Run(cmd *exec.Cmd) (output string, err error) {
	text, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, text)
	}
	return string(text), nil
}
