# frozen_string_literal: true

module Outspan
  # A namespace, a function, a kernel, a device or a stream. As in TruffleRuby, `object.name` calls a member
  # that can be called and reads any other, and `object[:name]` only reads.
  class ForeignObject
    def [](name) = foreign_member(name)

    def call(*arguments) = foreign_call(arguments)

    def to_proc = method(:call).to_proc

    def inspect = "#<Outspan #{self}>"

    def methods(*) = super | foreign_members.map(&:to_sym)

    protected

    def callable? = foreign_callable?

    private

    def method_missing(name, *arguments)
      return foreign_invoke(name, arguments) if !arguments.empty? && foreign_member?(name)

      value = member_for_method(name)
      value.is_a?(ForeignObject) && value.callable? ? value.call : value
    end

    def respond_to_missing?(name, _include_private) = foreign_member?(name)

    def member_for_method(name)
      foreign_member(name)
    rescue ArgumentError => e
      raise if foreign_member?(name)

      raise MemberError.new(e.message, name, receiver: self), cause: nil
    end
  end
end
