import tapegrad as tg
from tapegrad.autograd import Function


def test_the_graph_shows_a_function_with_its_arguments_alone():
    class Double(Function):
        @staticmethod
        def forward(ctx, x):
            return 2 * x

    x = tg.ones(3, requires_grad=True)
    with tg.Tape() as tape:
        y = Double.apply(x)
    [operation] = tape.operations
    assert (operation.input_ids, operation.input_shapes) == ((x.id,), ((3,),))
    assert len(y.grad_fn.next_functions) == 1
