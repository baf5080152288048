package jetstream

import (
	"fmt"
	"sync/atomic"
)

// serverLog passes the embedded server's complaints on, and keeps the one that stopped it from starting.
type serverLog struct {
	warn  func(string)
	fatal atomic.Pointer[error]
}

func (l *serverLog) failure() error {
	if err := l.fatal.Load(); err != nil {
		return *err
	}
	return nil
}

func (l *serverLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	l.fatal.CompareAndSwap(nil, &err)
}

func (l *serverLog) Warnf(format string, args ...any) {
	if l.warn != nil {
		l.warn(fmt.Sprintf(format, args...))
	}
}

func (l *serverLog) Errorf(format string, args ...any) { l.Warnf(format, args...) }
func (l *serverLog) Noticef(string, ...any)            {}
func (l *serverLog) Debugf(string, ...any)             {}
func (l *serverLog) Tracef(string, ...any)             {}
