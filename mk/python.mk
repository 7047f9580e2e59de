# Debian unstable's builds of CPython, which have the tail-calling interpreter. They run under their
# own C library; see tests/harness/pythons.py.

test-languages: $(O)/debian-python

$(O)/debian-python:
	$(call say,UNPACK,$@)
	$(Q)scripts/debian-packages -d \
		-o '^((lib)?python3\.1[45].*|python3-greenlet|lib(c6|expat1|ffi8|gcc-s1|stdc\+\+6)|zlib1g)$$' \
		sid $@.new python3.14 python3.15 python3-greenlet
	$(Q)mv $@.new $@
