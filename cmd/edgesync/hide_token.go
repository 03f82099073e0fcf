package main

import (
	"os"
	"regexp"
	"runtime"
	"strings"
	"unsafe"
)

const bearerTokenFlag = "edgelb-bearer-token"

// hideTokenFromPS overwrites the value of --edgelb-bearer-token in the memory
// that /proc/PID/cmdline shows. It has to run before anything reads os.Args.
//
// On Linux the strings of os.Args are that very memory, which is writable. They
// are replaced by copies first, so no string that is in use changes.
func hideTokenFromPS() {
	if runtime.GOOS != "linux" {
		return
	}
	isValue := false
	for i, arg := range os.Args {
		name, token, joined := strings.Cut(arg, "=")
		isFlag := name == "--"+bearerTokenFlag || name == "-"+bearerTokenFlag
		if isValue {
			token = arg
		}
		hasToken := isValue || isFlag
		if hasToken && token != "" {
			os.Args[i] = strings.Clone(arg)
			memory := unsafe.Slice(unsafe.StringData(token), len(token))
			for j := range memory {
				memory[j] = 'x'
			}
		}
		isValue = !isValue && isFlag && !joined
	}
}

var tokenArgument = regexp.MustCompile(`(` + bearerTokenFlag + `=)\S+`)

// withoutToken hides the token in an error. The flag parser's errors quote a
// whole argument.
func withoutToken(message string) string {
	return tokenArgument.ReplaceAllString(message, "${1}[hidden]")
}
