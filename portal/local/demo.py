def load_demo(stack):
    pass
