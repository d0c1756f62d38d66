from sapwood._objects import Decoder, Encoder, Vocabulary, seal, unseal

GAME = "tests.objects.game"


def vocabulary(modules=(GAME,), renamed=None, upgrade=None, codecs=None):
    return Vocabulary(modules, renamed or {}, upgrade, codecs or {})


def naming(references):
    return lambda objects: {id(obj): references[id(obj)] for obj in objects if id(obj) in references}


def encode(obj, extensions=(), references=None, **options):
    encoder = Encoder(vocabulary(**options), extensions, naming(references or {}))
    root = encoder.value(obj, "state")
    encoder.flush()
    return unseal(seal([root, encoder.table()]))


def decoder_for(table, extensions=(), resolve=None, **options):
    return Decoder(table, vocabulary(**options), extensions, resolve, 3)


def decode(document, **options):
    root, table = document
    return decoder_for(table, **options).value(root)


def copied(obj, **options):
    return decode(encode(obj, **options), **options)


def entry(number, kind, arguments=(), state=(), **more):
    """A group of one object, written by hand."""
    rows = {"arguments": arguments, "state": state}
    rows = {key: {"sizes": [len(items)], "items": list(items)} for key, items in rows.items()}
    return {"kind": kind, "numbers": [number], **rows, **more}
