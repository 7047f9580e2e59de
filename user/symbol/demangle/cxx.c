/*
 * libiberty parses, and this walks just the chain of scopes in its tree. Printing the whole tree
 * would take exponential time on a crafted name, and most of the text would be thrown away.
 */

#include "base/text.h"
#include "symbol/demangle/demangle.h"
#include "symbol/demangle/libiberty.h"

#define STEPS_MAX 256
#define AMBIGUITIES_MAX 8

struct cxx_printer {
	struct writer *out;
	unsigned int steps;
};

static void append(const char *text, size_t size, void *out)
{
	writer_bytes(out, text, size);
}

/* The text before and after a component that has one operand worth showing. */
static const struct wrapper {
	enum demangle_component_type type;
	const char *before, *after;
} wrappers[] = {
	{DEMANGLE_COMPONENT_TYPED_NAME, "", ""},
	{DEMANGLE_COMPONENT_TEMPLATE, "", ""},
	{DEMANGLE_COMPONENT_TAGGED_NAME, "", ""},
	{DEMANGLE_COMPONENT_MODULE_ENTITY, "", ""},
	{DEMANGLE_COMPONENT_CLONE, "", ""},
	{DEMANGLE_COMPONENT_CONST_THIS, "", ""},
	{DEMANGLE_COMPONENT_VOLATILE_THIS, "", ""},
	{DEMANGLE_COMPONENT_RESTRICT_THIS, "", ""},
	{DEMANGLE_COMPONENT_REFERENCE_THIS, "", ""},
	{DEMANGLE_COMPONENT_RVALUE_REFERENCE_THIS, "", ""},
	{DEMANGLE_COMPONENT_THUNK, "non-virtual thunk to ", ""},
	{DEMANGLE_COMPONENT_VIRTUAL_THUNK, "virtual thunk to ", ""},
	{DEMANGLE_COMPONENT_COVARIANT_THUNK, "covariant return thunk to ", ""},
	{DEMANGLE_COMPONENT_TLS_INIT, "TLS init function for ", ""},
	{DEMANGLE_COMPONENT_TLS_WRAPPER, "TLS wrapper function for ", ""},
	{DEMANGLE_COMPONENT_TRANSACTION_CLONE, "transaction clone for ", ""},
	{DEMANGLE_COMPONENT_NONTRANSACTION_CLONE, "non-transaction clone for ", ""},
	{DEMANGLE_COMPONENT_CONVERSION, "operator ", ""},
	{DEMANGLE_COMPONENT_CAST, "operator ", ""},
	{DEMANGLE_COMPONENT_POINTER, "", "*"},
	{DEMANGLE_COMPONENT_REFERENCE, "", "&"},
	{DEMANGLE_COMPONENT_RVALUE_REFERENCE, "", "&&"},
	{DEMANGLE_COMPONENT_CONST, "", " const"},
	{DEMANGLE_COMPONENT_VOLATILE, "", " volatile"},
};

static bool print(struct cxx_printer *walk, struct demangle_component *node);

static bool print_between(struct cxx_printer *walk, const char *before,
			  struct demangle_component *node, const char *after)
{
	writer_text(walk->out, before);
	if (!print(walk, node))
		return false;
	writer_text(walk->out, after);
	return true;
}

/* An abbreviation such as Ss, which may stand for a template with its arguments. */
static void print_standard_name(struct writer *out, const char *name, size_t length)
{
	const char *arguments = memchr(name, '<', length);

	writer_bytes(out, name, arguments ? (size_t)(arguments - name) : length);
}

static bool print(struct cxx_printer *walk, struct demangle_component *node)
{
	if (!node || ++walk->steps > STEPS_MAX)
		return false;
	switch (node->type) {
	case DEMANGLE_COMPONENT_NAME:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
		return cplus_demangle_print_callback(0, node, append, walk->out);
	case DEMANGLE_COMPONENT_SUB_STD:
		print_standard_name(walk->out, node->u.s_string.string, node->u.s_string.len);
		return true;
	case DEMANGLE_COMPONENT_QUAL_NAME:
	case DEMANGLE_COMPONENT_LOCAL_NAME:
		return print(walk, node->u.s_binary.left) &&
		       print_between(walk, "::", node->u.s_binary.right, "");
	case DEMANGLE_COMPONENT_UNARY: /* in a name, only a literal's suffix */
		return print_between(walk, "operator\"\" ", node->u.s_binary.right, "");
	case DEMANGLE_COMPONENT_CTOR:
		return print(walk, node->u.s_ctor.name);
	case DEMANGLE_COMPONENT_DTOR:
		return print_between(walk, "~", node->u.s_dtor.name, "");
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		return print(walk, node->u.s_unary_num.sub);
	case DEMANGLE_COMPONENT_LAMBDA:
		writer_printf(walk->out, "{lambda#%ld}", node->u.s_unary_num.num + 1L);
		return true;
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
		writer_printf(walk->out, "{unnamed type#%lu}", node->u.s_number.number + 1UL);
		return true;
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_FUNCTION_TYPE:
	case DEMANGLE_COMPONENT_PTRMEM_TYPE: /* as the target of a conversion */
		writer_text(walk->out, "auto");
		return true;
	default:
		break;
	}
	for (const struct wrapper *at = wrappers; at < wrappers + ARRAY_SIZE(wrappers); at++) {
		if (at->type == node->type)
			return print_between(walk, at->before, node->u.s_binary.left, at->after);
	}
	return false;
}

/* Within a conversion's type, each `T_I` or `T0_I` is parsed twice, and they can nest. */
static bool is_too_ambiguous(const char *mangled)
{
	const char *at = strstr(mangled, "cv");
	unsigned int count = 0;

	while (at && (at = strchr(at + 1, 'T')))
		count += text_starts_with(at + 1 + strspn(at + 1, "0123456789"), "_I");
	return count > AMBIGUITIES_MAX;
}

bool demangle_cxx(struct writer *out, const char *mangled)
{
	size_t before = out->buffer.count;
	struct cxx_printer walk = {.out = out};
	AUTO_FREE void *tree = NULL;

	if (!text_starts_with(mangled, "_Z") || is_too_ambiguous(mangled))
		return false;
	/* Unlike cplus_demangle(), this returns NULL when memory runs out. */
	if (print(&walk, cplus_demangle_v3_components(mangled, 0, &tree)))
		return true;
	out->buffer.count = before;
	return false;
}
