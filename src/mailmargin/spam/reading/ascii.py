"""The bytes that the compiled readers compare with, by name."""

TAB = ord("\t")
LF = ord("\n")
CR = ord("\r")
ESCAPE = 0x1B  # ISO-2022 text is seven-bit, and shifts between scripts with this byte.
SPACE = ord(" ")  # Everything below it is a control character.
BANG = ord("!")
QUOTE = ord('"')
HASH = ord("#")
APOSTROPHE = ord("'")
COMMA = ord(",")
MINUS = ord("-")
DOT = ord(".")
SLASH = ord("/")
ZERO = ord("0")
NINE = ord("9")
COLON = ord(":")
SEMICOLON = ord(";")
LESS = ord("<")
EQUALS = ord("=")
GREATER = ord(">")
QUESTION = ord("?")
OPEN_BRACE = ord("{")
CLOSE_BRACE = ord("}")
LAST_ASCII = 0x7F

LOWER_CASE_BIT = 0x20  # Setting it makes an ASCII letter small.
